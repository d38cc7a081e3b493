// One sequence's draw of one column, as in ../row.py, ../masks.py and ../numbers.py.
#pragma once

#include <cmath>

#include "activations.h"
#include "program.h"

namespace seqwgan {

// Unlike std::clamp, it takes a `low` above `high`, as torch does. NaN stays NaN.
SEQWGAN_INLINE Real within(Real x, Real low, Real high) { return std::min(std::max(x, low), high); }

SEQWGAN_INLINE Real logistic(Real normal) {
  normal = within(normal, -4, 4);
  return normal * (Real(1.5976) + Real(0.070566) * normal * normal);
}

// An option, from standard normal noise.
inline Index pick(const Real* logits, Index count, Real normal) {
  const Real top = *std::max_element(logits, logits + count);
  // Whole vectors are stored, since a partial store is slow to read back.
  Real* ends = static_cast<Real*>(__builtin_alloca(round_up(count, kLanes<Real>) * sizeof(Real)));
  for_lanes<Real>(count, [&](auto at) SEQWGAN_LAMBDA {
    const Vec<Real> x = at.load(logits) - top;
    const auto e = exponential(clamp(x, -80, 0));
    store(ends + at.offset, x < -80 ? Vec<Real>{} : e.scale * (1 + e.excess));
  });
  Real total = 0;
  for (Index k = 0; k < count; ++k) ends[k] = total += ends[k];
  const Real point = total / (1 + std::exp(-logistic(normal)));
  Index chosen = 0;
  for (Index k = 0; k < count - 1; ++k) chosen += ends[k] < point;
  return chosen;
}

inline Index draw(const Program& program, const Category& column, Real* row, Real normal,
                  bool must_end) {
  Real* logits = row + column.network.out.target;
  const Index size = column.size;
  logits[Index(row[column.code])] += 2 + 3 * logits[size];
  for (const Pairs& pairs : column.pairs) {
    for (Index k = 0; k < size; ++k) logits[k] += pairs.penalties[Index(row[pairs.code]) * size + k];
  }
  const auto& flags = column.other_flags;
  if (!flags.empty() && std::none_of(flags.begin(), flags.end(), [&](Slot s) { return row[s]; })) {
    logits[0] += program.impossible;
  }
  for (const Process& process : column.process) {
    const Index state = Index(row[process.state]) * size;
    const Index left = std::clamp<Index>(row[program.left], 0, process.horizon - 1);
    const auto worth = [&](Index k) {
      const Real ahead = process.ahead[left * process.states + Index(process.following[state + k])];
      return process.allowed[state + k] * (must_end ? ahead : std::min(ahead, program.goes_on));
    };
    Real best = 0;
    for (Index k = 0; k < size; ++k) best = std::max(best, worth(k));
    for (Index k = 0; k < size; ++k) {
      if (worth(k) < best) logits[k] += program.process_weight * program.impossible;
    }
  }
  return pick(logits, size, normal);
}

inline Real rounded(const Number& column, Real x) {
  if (column.lattice_size) {
    const Real* borders = column.borders;
    const Index place = std::lower_bound(borders, borders + column.lattice_size + 1, x) - borders;
    if (place > 0 && place <= column.lattice_size) return column.lattice[place - 1];
  }
  if (!column.spacing) return x;
  const Real plain = std::sinh(x * column.scale + column.mean);
  const Real multiple = std::nearbyint((plain - column.origin) / column.spacing);
  return (std::asinh(multiple * column.spacing + column.origin) - column.mean) / column.scale;
}

// One number of one sequence, once `column.linear` has been applied.
class NumberStep {
 public:
  NumberStep(const Program& program, Index index, Real* row)
      : program_(program), column_(program.numbers[index]), index_(index), row_(row),
        regression_(row[program.is_first] ? column_.second : column_.usual),
        last_(row[program.last + index]),
        expected_(regression_.intercepts[Index(row[program.label])] +
                  row[column_.linear.target + Index(row[program.is_first])] + last_) {}

  void keep() { set(last_, row_[program_.blank + index_]); }

  void force(Real x) { set(x - column_.turn * std::nearbyint((x - last_) / 4), false); }

  // Needs `column.network` too.
  void draw(Real choice, Real spread, bool is_new) {
    const Index count = column_.components.size();
    const Index options = count + column_.mass_count + column_.has_ramps + 2;
    Real* out = row_ + column_.network.out.target;
    for (const Pairs& pairs : column_.pairs) {
      const Real* both = pairs.penalties + 2 * Index(row_[pairs.code]);
      for (Index k = 0; k < options; ++k) out[k] += both[k == options - 1];
    }
    const Index k = pick(out, options, choice);
    if (k == options - 1) return set(last_, true);
    const auto [lower, upper] = bounds();
    Real x = last_;
    if (k < count) {
      x = from_component(column_.components[k], out[options + k], out[options + count + k], spread);
      x = reflected(x, lower, upper, is_new);
      const Real inside = within(x, lower, upper);
      x = rounded(column_, std::abs(x - inside) < column_.overshoot ? 2 * inside - x : x);
    } else if (k > count + column_.mass_count) {
      x = reflected(last_ + last_change(), lower, upper, is_new);
    } else if (k > count) {
      x = column_.masses[k - count - 1];
    }
    set(within(x, lower, upper), false);
  }

 private:
  Real last_change() const { return row_[program_.last_change() + index_]; }

  std::pair<Real, Real> bounds() const {
    Real lower = column_.lower, upper = column_.upper;
    const Real *blank = row_ + program_.blank, *values = row_ + program_.values;
    for (Index other : column_.at_least) lower = blank[other] ? lower : std::max(lower, values[other]);
    for (Index other : column_.at_most) upper = blank[other] ? upper : std::min(upper, values[other]);
    if (column_.direction > 0 && !blank[index_]) lower = std::max(lower, last_);
    if (column_.direction < 0 && !blank[index_]) upper = std::min(upper, last_);
    return {lower, upper};
  }

  Real from_component(const Component& c, Real shift, Real log_scale, Real normal) const {
    const Real unit = c.on_regression * regression_.residual + c.unit;
    const Real center = c.on_regression * expected_ + c.on_last * last_ + c.on_trend * last_change();
    const Real move = regression_.residual * row_[column_.linear.target + 2];
    const Real widest = std::max(regression_.below, regression_.above) / 3;
    const Real scale = within(std::exp(log_scale) * unit, column_.least_scale, widest);
    const Real drift = row_[column_.linear.target + 3];
    return center + unit * shift + move + scale * (drift + logistic(normal));
  }

  Real reflected(Real x, Real lower, Real upper, bool is_new) const {
    Real low = expected_ - regression_.below, high = expected_ + regression_.above;
    if (is_new) {
      low = within(low, column_.low_limit, column_.high_limit);
      high = within(high, column_.low_limit, column_.high_limit);
    }
    if (low <= lower + column_.margin) low = -program_.far;
    if (high >= upper - column_.margin) high = program_.far;
    return within(2 * within(x, low, high) - x, low, high);
  }

  void set(Real x, bool is_blank) {
    const auto squashed = [](Real x) { return std::copysign(Real(1.5) * std::log(std::abs(x) + 1), x); };
    const auto log_size = [](Real x) { return Real(0.6) * std::log(std::abs(x) + Real(0.02)) + Real(0.5); };
    const auto is_near = [&](Real mass) { return std::abs(x - mass) < Real(1e-5); };
    const Real change = (x - last_) / column_.step;
    Real* features = row_ + column_.features;
    features[0] = within(x, column_.least, column_.greatest);
    features[1] = squashed((x - expected_) / regression_.residual);
    features[2] = squashed(change);
    features[3] = log_size(change);
    features[4] = log_size(change - last_change() / column_.step);
    features[5] = is_blank ? 2 : -std::any_of(column_.masses, column_.masses + column_.mass_count, is_near);
    row_[program_.values + index_] = x;
    row_[program_.blank + index_] = is_blank;
    row_[program_.change() + index_] = x - last_;
  }

  const Program& program_;
  const Number& column_;
  const Index index_;
  Real* const row_;
  const Regression& regression_;
  const Real last_, expected_;
};

}  // namespace seqwgan

// The times of uneven rows and their calendar, as `UnevenClock` in ../clock.py gives them.
//
// It takes numpy's random numbers in the same order, so both give the same times.
#pragma once

#include <cmath>

#include "program.h"

namespace seqwgan {

constexpr double kDay = 86400, kWeek = 7 * kDay, kTurn = 6.283185307179586;

// Python's % and //, for a positive divisor.
inline double modulo(double x, double y) { return x = std::fmod(x, y), x < 0 ? x + y : x; }
inline double quotient(double x, double y) { return std::nearbyint((x - modulo(x, y)) / y); }
inline double rounded(double x, double factor) {
  return factor ? std::nearbyint(x * factor) / factor : x;
}

// A place among so many, whatever `x` is.
inline Index place_of(double x, Index count) { return x > 0 ? std::fmin(x, count - 1) : 0; }

struct Doubles {
  const double* data;

  double next() { return *data++; }
  std::vector<double> list() {
    const Index count = next();
    data += count;
    return {data - count, data};
  }
};

// clock.py writes these fields, in this order.
struct Timeline {
  using List = std::vector<double>;

  Doubles& in;
  double center = in.next(), width = in.next(), mean = in.next(), scale = in.next();  // the codec's
  double period = in.next(), spacing = in.next();
  List exact_codes = in.list(), exact_gaps = in.list();
  double least = in.next(), precision = in.next(), wall_precision = in.next(), tick = in.next();
  List changes = in.list(), offsets = in.list();  // of the wall clock. The first is before any change.
  double weekday_size = in.next();
  List periods = in.list(), harmonics = in.list();  // a week has none
  double step = in.next(), origin = in.next(), leeway = in.next(), long_gap = in.next();
  List usual = in.list(), waited = in.list(), ended = in.list();  // sums of shares, if it has hours

  double decoded(double x) const {
    double gap = std::sinh(x * scale + mean) * width + center;
    if (period) return std::max(modulo(spacing ? rounded(gap, 1 / spacing) : gap, period), least);
    for (std::size_t k = 0; k < exact_codes.size(); ++k) {
      if (std::abs(x - exact_codes[k]) <= 2e-7 * std::abs(exact_codes[k])) gap = exact_gaps[k];
    }
    return std::max(gap, least);
  }

  double wall(double time) const {
    time = rounded(time, wall_precision);
    const auto after = std::upper_bound(changes.begin(), changes.end(), time);
    return time * tick + offsets[after - changes.begin()];
  }

  // Writes them so that they end at `end`.
  void write_drivers(double time, Real* end) const {
    const double seconds = wall(time);
    for (Index cycle = periods.size(); cycle-- > 0;) {
      const Index waves = harmonics[cycle];
      end -= waves ? 2 * waves : 7;
      for (Index k = 0; k < waves; ++k) {
        const double angle = kTurn * (modulo(seconds / periods[cycle], 1) * (k + 1));
        end[k] = float(std::sin(angle)), end[waves + k] = float(std::cos(angle));
      }
      if (waves) continue;
      std::fill_n(end, 7, 0);
      end[place_of(modulo(quotient(seconds, kDay) + 3, 7), 7)] = weekday_size;
    }
  }

  // A time in opening hours, from a uniform number.
  double between(const List& totals, double early, double late, double uniform) const {
    const auto seconds_of = [&](double time) { return tick == 1 ? wall(time) : time * tick; };
    const Index slots = totals.size() - 1;
    const double size = kWeek / slots, start = seconds_of(early), phase = modulo(start, kWeek);
    const auto share = [&](Index slot) { return totals[slot + 1] - totals[slot]; };
    const auto total_at = [&](double t) {
      const double at = modulo(t, kWeek) / size;
      const Index slot = place_of(at, slots);
      return quotient(t, kWeek) + totals[slot] + share(slot) * (at - slot);
    };
    const double length = (late - early) * tick, before = total_at(phase);
    double reached = total_at(phase + length) - before;
    if (!(reached > 1e-9)) {
      double most = 0;
      for (Index slot = 0; slot < slots; ++slot) most = std::max(most, share(slot));
      reached = length * most / size;
    }
    const double drawn = before + reached * (1e-3 + (1 - 1e-3) * uniform), part = modulo(drawn, 1);
    const auto next = std::upper_bound(totals.begin(), totals.end(), part * totals.back());
    const Index slot = place_of(next - totals.begin() - 1, slots);
    const double within = std::clamp((part - totals[slot]) / share(slot), 0.0, 1 - 1e-6);
    const double wanted = start - phase + std::floor(drawn) * kWeek + (slot + within) * size;
    double time = early + (wanted - start) / tick;
    time += std::nearbyint((wanted - seconds_of(time)) / 60) * 60 / tick;
    return quotient(time - origin, step) * step + origin;
  }

  // The times about `gaps` after the `last`.
  template <class Uniform, class IsEnd>
  List following(const List& last, const List& gaps, IsEnd is_end, Uniform uniform) const {
    List times(last.size()), room(last.size());
    const auto draw = [&](const List& totals, std::size_t i, double more) {
      const double early = last[i] + std::max(gaps[i] - room[i], least);
      return between(totals, early, last[i] + gaps[i] + room[i] + more, uniform());
    };
    if (usual.empty()) {
      for (std::size_t i = 0; i < last.size(); ++i) times[i] = last[i] + rounded(gaps[i], precision);
      return times;
    }
    for (std::size_t i = 0; i < last.size(); ++i) {
      room[i] = quotient(std::min(leeway * gaps[i], kWeek / 2 / tick), step) * step;
      room[i] *= room[i] * tick >= kWeek / (usual.size() - 1) / 2;
      times[i] = draw(usual, i, step);
      room[i] = std::max(room[i], std::min(gaps[i], kDay) / 2);
    }
    const auto is_long = [&](double gap) { return gap >= long_gap; };
    if (!waited.empty() && std::any_of(gaps.begin(), gaps.end(), is_long)) {
      for (const bool ends : {false, true}) {
        for (std::size_t i = 0; i < last.size(); ++i) {
          const double time = draw(ends ? ended : waited, i, 0);
          if (is_long(gaps[i]) && is_end(i) == ends) times[i] = time;
        }
      }
    }
    for (std::size_t i = 0; i < last.size(); ++i) {
      times[i] = gaps[i] > 0 ? std::max(times[i], last[i] + least) : last[i];
    }
    return times;
  }
};

// binding.py writes these as 64-bit integers.
struct Clock {
  const double* timeline;  // null for a roll-out whose calendar is known
  double* ticks;           // (B, columns), which are drawn from column `fixed` on
  Index columns, first, fixed, gap;
  const Index* ends;   // (B,): the column of each last row
  const Real* before;  // (B,): the gap in the row before the first
  double (*uniform)(void*);
  void* generator;
};

}  // namespace seqwgan

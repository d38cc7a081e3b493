// The roll-out's entry points. Each build is for one type, named by SEQWGAN_REAL.
//
// Sequences are independent, so a worker takes a slab of them through all their steps. Only a clock
// keeps them in step, since they share its random numbers.

#include <limits>

#include "clock.h"
#include "draws.h"
#include "layers.h"
#include "schedule.h"

namespace seqwgan {
namespace {

constexpr Index kSlabRows = 48;
constexpr Real kBlank = std::numeric_limits<Real>::quiet_NaN();

// binding.py writes these as 64-bit integers. Every tensor is contiguous.
struct RollOut {
  const Index* code;
  const Real* data;
  Index steps, batch, is_new, must_end, threads;
  ParallelFor parallel_for;
  const Index* order;    // (B,): the sequences, the longest first
  const Index* lengths;  // (B,): the steps that each takes
  Real* states;          // (B, state size); they are left as they are after the last step
  Real* given;           // (T, B, D); a clock fills in the drivers
  const Real* noise;     // (B, T, 2 F)
  const Real* forced;    // (T, F) in the order of drawing, or null
  Real* out;             // (B, T, F)
  Clock clock;
};

class Worker {
 public:
  Worker(const RollOut& call, const Program& program)
      : call_(call), program_(program),
        columns_(program.categories.size() + program.numbers.size()),
        memory_((kSlabRows + 1) * program.row_size) {
    const Index misaligned = reinterpret_cast<std::uintptr_t>(memory_.data()) % kLineBytes;
    rows_ = {memory_.data() + (kLineBytes - misaligned) / sizeof(Real), program.row_size};
  }

  void run(const Index* sequences, Index count, Index first, Index end) {
    const Index size = program_.state_size;
    sequences_ = sequences, live_ = count;
    for (Index i = 0; i < count; ++i) std::copy_n(call_.states + sequences[i] * size, size, rows_[i]);
    for (step_ = first; step_ < std::min(end, call_.lengths[sequences[0]]); ++step_) {
      while (call_.lengths[sequences[live_ - 1]] <= step_) --live_;
      take_step();
    }
    for (Index i = 0; i < count; ++i) std::copy_n(rows_[i], size, call_.states + sequences[i] * size);
  }

 private:
  Index cell(Index i) const { return (sequences_[i] * call_.steps + step_) * columns_; }
  const Real* noise(Index i, Index place) const { return call_.noise + 2 * (cell(i) + place); }
  Real forced(Index place) const {
    return call_.forced ? call_.forced[step_ * columns_ + place] : kBlank;
  }

  void take_step() {
    for (Index i = 0; i < live_; ++i) {
      const Real* given = call_.given + (step_ * call_.batch + sequences_[i]) * program_.given_size;
      std::copy_n(given, program_.given_size, rows_[i] + program_.given);
    }
    for (const Recurrent& layer : program_.layers) apply(layer, rows_, live_);
    const Index categories = program_.categories.size();
    for (Index place = 0; place < categories; ++place) draw_category(place);
    for (Index place = categories; place < columns_; ++place) draw_number(place - categories, place);
    for (Index i = 0; i < live_; ++i) end_row(rows_[i], call_.out + cell(i));
  }

  void draw_category(Index place) {
    const Category& column = program_.categories[place];
    const bool is_forced = !std::isnan(forced(place)), is_drawn = !is_forced && !column.is_static;
    if (is_drawn) apply(column.network, rows_, live_);
    for (Index i = 0; i < live_; ++i) {
      Real* row = rows_[i];
      if (is_forced) row[column.code] = forced(place);
      if (is_drawn) {
        row[column.code] = draw(program_, column, row, *noise(i, place), call_.must_end);
      }
      const Index code = row[column.code];
      std::fill_n(row + column.features, column.size, 0);
      row[column.features + code] = 1;
      for (const Process& process : column.process) {
        row[process.state] = process.following[Index(row[process.state]) * column.size + code];
      }
      call_.out[cell(i) + column.position] = code == column.blank_code ? kBlank : code;
    }
  }

  void draw_number(Index index, Index place) {
    const Number& column = program_.numbers[index];
    const bool is_forced = !std::isnan(forced(place));
    apply(column.linear, rows_, live_);
    if (!is_forced && !column.is_static) apply(column.network, rows_, live_);
    for (Index i = 0; i < live_; ++i) {
      NumberStep number(program_, index, rows_[i]);
      if (is_forced) number.force(forced(place));
      else if (column.is_static) number.keep();
      else number.draw(noise(i, place)[0], noise(i, place)[1], call_.is_new);
    }
  }

  void end_row(Real* row, Real* out) const {
    for (std::size_t k = 0; k < program_.numbers.size(); ++k) {
      const Number& column = program_.numbers[k];
      Real x = row[program_.values + k];
      if (column.turn) x -= column.turn * std::nearbyint(x / 4);
      row[program_.last + k] = x;
      row[program_.last_change() + k] = row[program_.change() + k];
      out[column.position] = row[program_.blank + k] ? kBlank : x;
    }
    std::copy_n(row + program_.before + program_.width, program_.width, row + program_.before);
    row[program_.is_first] = 0, row[program_.left] -= 1;
  }

  const RollOut& call_;
  const Program& program_;
  const Index columns_;
  std::vector<Real> memory_;
  Rows<Real> rows_;
  const Index* sequences_ = nullptr;
  Index live_ = 0, step_ = 0;
};

// Draws the times of a step's rows from the gaps in the rows before, and gives them their calendar.
void advance_clock(const RollOut& call, const Program& program, const Timeline& timeline, Index step) {
  const Clock& clock = call.clock;
  const Index at = clock.first + step, columns = program.categories.size() + program.numbers.size();
  const auto tick = [&](Index i, Index column) -> double& { return clock.ticks[i * clock.columns + column]; };
  if (at >= clock.fixed) {
    std::vector<double> last(call.batch), gaps(call.batch);
    for (Index i = 0; i < call.batch; ++i) {
      const Index before = (i * call.steps + step - 1) * columns + clock.gap;
      last[i] = tick(i, at - 1), gaps[i] = timeline.decoded(step ? call.out[before] : clock.before[i]);
    }
    const auto times = timeline.following(
        last, gaps, [&](Index i) { return clock.ends[i] == at; }, [&] { return clock.uniform(clock.generator); });
    for (Index i = 0; i < call.batch; ++i) tick(i, at) = times[i];
  }
  for (Index i = 0; i < call.batch; ++i) {
    timeline.write_drivers(tick(i, at), call.given + (step * call.batch + i + 1) * program.given_size);
  }
}

void roll_out(const RollOut& call) {
  Reader reader{call.code, call.data};
  const Program program{reader};
  const Index count = std::min(call.threads, call.batch);
  const Index slabs = count * ceil_div(call.batch, count * kSlabRows);
  std::vector<Worker> workers;
  workers.reserve(count);
  for (Index i = 0; i < count; ++i) workers.emplace_back(call, program);
  const auto run = [&](Index from, Index to) {
    in_parallel(call, count, [&](Index worker) {
      for (Index slab = worker; slab < slabs; slab += count) {
        const Index first = slab * call.batch / slabs, end = (slab + 1) * call.batch / slabs;
        workers[worker].run(call.order + first, end - first, from, to);
      }
    });
  };
  if (!call.clock.timeline) return run(0, call.steps);
  Doubles doubles{call.clock.timeline};
  const Timeline timeline{doubles};
  for (Index step = 0; step < call.steps; ++step) {
    advance_clock(call, program, timeline, step);
    run(step, step + 1);
  }
}

}  // namespace
}  // namespace seqwgan

#define SEQWGAN_EXPORT extern "C" __attribute__((visibility("default")))

// The columns of a panel of packed weights.
SEQWGAN_EXPORT int seqwgan_panel() { return seqwgan::kPanel<seqwgan::Real>; }

// Returns 0, or -1 when memory or threads run out.
SEQWGAN_EXPORT int seqwgan_roll_out(const seqwgan::RollOut* call) {
  try {
    seqwgan::roll_out(*call);
    return 0;
  } catch (const std::exception&) {
    return -1;
  }
}

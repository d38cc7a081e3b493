// The three sweeps over time, for any cell.
//
// Each step is matrix products over the slab's live rows, then one pointwise pass. The products
// with the input and the weight gradients happen here too, while their operands are in cache.
// In the loops, r is a position in the slab and `row` the batch row there.
#pragma once

#include "cells.h"
#include "schedule.h"
#include "weights.h"

namespace seqwgan {

// One thing for the input's projection and one for the hidden state's.
template <class T>
struct Both {
  T x, h;
};

// What the three sweeps share: sizes, buffers, and the traffic between rows and a cell's slots.
template <class Real, class Cell>
class Sweep {
 public:
  // Rows of da that are gathered before they are multiplied into the weight gradients.
  static constexpr Index kChunk = 2 * Schedule::kMostRows;
  static constexpr int kGates = Cell::kGates, kSlots = Cell::kSlots;
  static constexpr bool kSummed = kGates == kSlots;
  using V = Vec<Real>;
  using Slots = std::array<V, kSlots>;
  using Pair = Both<Rows<Real>>;

  Sweep(const Call& call, const Schedule& schedule, Workspace& workspace)
      : call(call),
        schedule(schedule),
        workspace(workspace),
        features(call.features),
        hidden(call.hidden),
        gradient{{workspace, input_side(call.d_inputs), schedule.workers()},
                 {workspace, hidden_side(call.d_inputs), schedule.workers()}} {}

  bool wants_weights() const { return bool(call.d_inputs.w_ih); }

  void write_gradients(Part part) const {
    gradient.x.write(part);
    gradient.h.write(part);
  }

 protected:
  Projection input_side(const Inputs& of) const {
    return {of.w_ih, of.b_ih, kGates * hidden, features};
  }
  Projection hidden_side(const Inputs& of) const {
    return {of.w_hh, of.b_hh, kGates * hidden, hidden};
  }
  static Projection unbiased(Projection of) { return {of.weight, {}, of.width, of.depth}; }

  Rows<Real> new_rows(Index width) const {
    return workspace.rows<Real>(schedule.most_rows(), width);
  }
  Pair new_operands(Index rows) const {
    return {workspace.rows<Real>(rows, features + 1), workspace.rows<Real>(rows, hidden + 1)};
  }
  Pair new_gates(Index rows) const {
    const Rows<Real> first = workspace.rows<Real>(rows, kGates * hidden);
    return {first, kSummed ? first : workspace.rows<Real>(rows, kGates * hidden)};
  }
  static Pair from(const Pair& pair, Index row) { return {pair.x.from(row), pair.h.from(row)}; }

  static SEQWGAN_INLINE Real* at(const View& view, Index step, Index row) {
    return view.at<Real>(step, row);
  }

  void gather(Rows<Real> to, const View& from, Index step, const Slab& slab, Index rows,
              Index width) const {
    for (Index r = 0; r < rows; ++r) copy(to[r], at(from, step, slab.rows[r]), width);
  }

  void scatter(const View& to, Index step, Rows<Real> from, const Slab& slab, Index rows,
               Index width) const {
    if (!to) return;
    for (Index r = 0; r < rows; ++r) copy(at(to, step, slab.rows[r]), from[r], width);
  }

  void set_bias_columns(const Pair& z, Index rows) const {
    for (Index r = 0; r < rows; ++r) z.x[r][features] = z.h[r][hidden] = 1;
  }

  // Fills z with what the forward sweep projected at this step.
  void gather_operands(const Pair& z, Index step, const Slab& slab, Index rows) const {
    gather(z.x, call.inputs.x, step, slab, rows, features);
    gather(z.h, step ? call.outputs.y : call.inputs.h0, step ? step - 1 : 0, slab, rows, hidden);
  }

  static void project(const Both<Push<Real>>& push, const Pair& z, const Pair& a, Index rows,
                      Mode mode, Prefetch& prefetch) {
    push.x(z.x, a.x, rows, mode, prefetch);
    push.h(z.h, a.h, rows, kSummed ? Mode::kAdd : mode, prefetch);
  }

  // Asks for the slab's rows of a tensor at one step, if there is such a step.
  void expect(Prefetch& prefetch, const View& view, Index step, const Slab& slab,
              Index width) const {
    if (!view || step < 0 || step >= slab.steps()) return;
    for (Index r = 0, live = slab.live(step); r < live; ++r) {
      prefetch.add(at(view, step, slab.rows[r]), width * sizeof(Real));
    }
  }

  template <class L>
  static SEQWGAN_INLINE Slots combine(L lanes, const Real* ax, const Real* ah, Index hidden) {
    Slots a = {};
    SEQWGAN_UNROLL for (int g = 0; g < kGates; ++g) a[g] = lanes.load(ax + g * hidden);
    if constexpr (!kSummed) {
      SEQWGAN_UNROLL for (int g = 0; g < kGates; ++g) {
        a[Cell::hidden_slot(g)] += lanes.load(ah + g * hidden);
      }
    }
    return a;
  }

  template <class L>
  static SEQWGAN_INLINE void split(L lanes, const Slots& da, Real* dax, Real* dah, Index hidden) {
    SEQWGAN_UNROLL for (int g = 0; g < kGates; ++g) {
      lanes.store(dax + g * hidden, da[g]);
      if constexpr (!kSummed) lanes.store(dah + g * hidden, da[Cell::hidden_slot(g)]);
    }
  }

  // A row of `saved` or of `injection`: the slots, then the carry.
  template <class L>
  static SEQWGAN_INLINE void store_record(L lanes, Real* to, const Slots& slots, V carry,
                                          Index hidden) {
    SEQWGAN_UNROLL for (int s = 0; s < kSlots; ++s) lanes.store(to + s * hidden, slots[s]);
    lanes.store(to + kSlots * hidden, carry);
  }

  template <class L>
  static SEQWGAN_INLINE Step<V, kSlots> load_step(L lanes, const Real* saved, const Real* c_p,
                                                  Index hidden) {
    Step<V, kSlots> step;
    SEQWGAN_UNROLL for (int s = 0; s < kSlots; ++s) step.gates[s] = lanes.load(saved + s * hidden);
    step.c = lanes.load(saved + kSlots * hidden);
    step.c_p = lanes.load(c_p);
    return step;
  }

  const Real* previous_carry(Index step, Index row) const {
    if (step) return at(call.saved, step - 1, row) + kSlots * hidden;
    return call.inputs.c0 ? at(call.inputs.c0, 0, row) : zeros.data();
  }

  // Rows of z and da on their way into one worker's weight gradients.
  struct Chunk {
    Pair z, da;
    Index worker, filled = 0;
    Mode mode = Mode::kSet;
  };

  Chunk new_chunk(Index worker) const {
    const Index rows = wants_weights() ? kChunk : schedule.most_rows();
    return {new_operands(rows), new_gates(rows), worker};
  }

  void flush(Chunk& chunk, Prefetch& prefetch) const {
    if (!wants_weights()) return;
    gradient.x.add(chunk.worker, chunk.z.x, chunk.da.x, chunk.filled, chunk.mode, prefetch);
    gradient.h.add(chunk.worker, chunk.z.h, chunk.da.h, chunk.filled, chunk.mode, prefetch);
    chunk.filled = 0;
    chunk.mode = Mode::kAdd;
  }

  // Where in the chunk the next rows go.
  Index claim(Chunk& chunk, Index rows, Prefetch& prefetch) const {
    if (!wants_weights()) return 0;
    if (chunk.filled + rows > kChunk) flush(chunk, prefetch);
    return std::exchange(chunk.filled, chunk.filled + rows);
  }

  const Call& call;
  const Schedule& schedule;
  Workspace& workspace;
  const Index features, hidden, record = (kSlots + 1) * hidden;
  const Both<WeightGradient<Real>> gradient;
  const std::vector<Real> zeros = std::vector<Real>(hidden);
};

template <class Real, class Cell>
class Forward : public Sweep<Real, Cell> {
  using Base = Sweep<Real, Cell>;
  using Base::at, Base::call, Base::features, Base::schedule, Base::workspace;

 public:
  using Base::Base;

  struct Worker {
    typename Base::Pair z, a;
    Rows<Real> c;
    Prefetch prefetch = {};
  };

  Worker new_worker(Index) const {
    const Index rows = schedule.most_rows();
    return {this->new_operands(rows), this->new_gates(rows), this->new_rows(this->hidden)};
  }

  void pack(Part part) const {
    push_.x.pack(part);
    push_.h.pack(part);
  }

  void run(Index index, Worker& worker) const {
    this->set_bias_columns(worker.z, schedule.most_rows());
    schedule.for_slabs(index, [&](const Slab& slab) { run(slab, worker); });
  }

 private:
  void run(const Slab& slab, Worker& w) const {
    const Index hidden = this->hidden;
    this->gather(w.z.h, call.inputs.h0, 0, slab, slab.size(), hidden);
    this->gather(w.c, call.inputs.c0, 0, slab, slab.size(), hidden);
    for (Index step = 0; step < slab.steps(); ++step) {
      const Index live = slab.live(step);
      this->gather(w.z.x, call.inputs.x, step, slab, live, features);
      w.prefetch.clear();
      this->expect(w.prefetch, call.saved, step, slab, this->record);
      this->expect(w.prefetch, call.outputs.y, step, slab, hidden);
      this->expect(w.prefetch, call.inputs.x, step + 1, slab, features);
      this->project(push_, w.z, w.a, live, Mode::kSet, w.prefetch);
      for (Index r = 0; r < live; ++r) {
        const Index row = slab.rows[r];
        const Real *ax = w.a.x[r], *ah = w.a.h[r];
        Real *h = w.z.h[r], *c = w.c[r];
        Real *y = at(call.outputs.y, step, row), *saved = at(call.saved, step, row);
        for_lanes<Real>(hidden, [=](auto lanes) SEQWGAN_LAMBDA {
          const auto out = Cell::forward(Base::combine(lanes, ax, ah, hidden), lanes.load(c));
          lanes.store(h, out.h);
          lanes.store(c, out.c);
          lanes.store(y, out.h);
          if (saved) Base::store_record(lanes, saved, out.gates, out.c, hidden);
        });
      }
    }
    this->scatter(call.outputs.h, 0, w.z.h, slab, slab.size(), hidden);
    this->scatter(call.outputs.c, 0, w.c, slab, slab.size(), hidden);
  }

  const Both<Push<Real>> push_{{workspace, this->input_side(call.inputs)},
                               {workspace, this->hidden_side(call.inputs)}};
};

template <class Real, class Cell>
class Reverse : public Sweep<Real, Cell> {
  using Base = Sweep<Real, Cell>;
  using Base::at, Base::call, Base::features, Base::kSlots, Base::schedule, Base::workspace;

 public:
  using Base::Base;

  struct Worker {
    typename Base::Chunk chunk;
    Rows<Real> dx, dh, dc;
    Prefetch prefetch = {};
  };

  Worker new_worker(Index index) const {
    return {this->new_chunk(index), this->new_rows(features), this->new_rows(this->hidden),
            this->new_rows(this->hidden)};
  }

  void pack(Part part) const {
    if (call.d_inputs.x) pull_.x.pack(part);
    pull_.h.pack(part);
  }

  void run(Index index, Worker& worker) const {
    if (this->wants_weights()) this->set_bias_columns(worker.chunk.z, Base::kChunk);
    schedule.for_slabs(index, [&](const Slab& slab) { run(slab, worker); });
    this->flush(worker.chunk, worker.prefetch);
  }

 private:
  void run(const Slab& slab, Worker& w) const {
    const Index hidden = this->hidden;
    this->gather(w.dh, call.d_outputs.h, 0, slab, slab.size(), hidden);
    this->gather(w.dc, call.d_outputs.c, 0, slab, slab.size(), hidden);
    for (Index step = slab.steps() - 1; step >= 0; --step) {
      const Index live = slab.live(step), first = this->claim(w.chunk, live, w.prefetch);
      const auto da = Base::from(w.chunk.da, first);
      for (Index r = 0; r < live; ++r) {
        const Index row = slab.rows[r];
        const Real *saved = at(call.saved, step, row), *c_p = this->previous_carry(step, row);
        const Real *dy = at(call.d_outputs.y, step, row), *j = at(call.injection, step, row);
        Real *dh = w.dh[r], *dc = w.dc[r], *dax = da.x[r], *dah = da.h[r];
        if (call.jy) add(dh, at(call.jy, step, row), hidden);
        Real* adjoints = at(call.adjoints, step, row);
        for_lanes<Real>(hidden, [=](auto lanes) SEQWGAN_LAMBDA {
          const auto dh_total = dy ? lanes.load(dh) + lanes.load(dy) : lanes.load(dh);
          const auto dc_next = lanes.load(dc);
          auto out = Cell::reverse(Base::load_step(lanes, saved, c_p, hidden), dh_total, dc_next);
          if (j) {
            SEQWGAN_UNROLL for (int s = 0; s < kSlots; ++s) out.da[s] += lanes.load(j + s * hidden);
            out.dc_p += lanes.load(j + kSlots * hidden);
          }
          Base::split(lanes, out.da, dax, dah, hidden);
          lanes.store(dc, out.dc_p);
          if (adjoints) {
            lanes.store(adjoints, dh_total);
            lanes.store(adjoints + hidden, dc_next);
          }
        });
      }
      this->scatter(call.dax, step, da.x, slab, live, Base::kGates * hidden);
      this->scatter(call.dah, step, da.h, slab, live, Base::kGates * hidden);
      expect_after(step, slab, w.prefetch);
      if (step > 0 || call.d_inputs.h0) pull_.h(da.h, w.dh, live, w.prefetch);
      if (call.d_inputs.x) {
        pull_.x(da.x, w.dx, live, w.prefetch);
        this->scatter(call.d_inputs.x, step, w.dx, slab, live, features);
      }
      if (this->wants_weights()) {
        this->gather_operands(Base::from(w.chunk.z, first), step, slab, live);
      }
    }
    this->scatter(call.d_inputs.h0, 0, w.dh, slab, slab.size(), hidden);
    this->scatter(call.d_inputs.c0, 0, w.dc, slab, slab.size(), hidden);
  }

  void expect_after(Index step, const Slab& slab, Prefetch& prefetch) const {
    prefetch.clear();
    this->expect(prefetch, call.d_inputs.x, step, slab, features);
    if (this->wants_weights()) {
      this->expect(prefetch, call.inputs.x, step, slab, features);
      this->expect(prefetch, call.outputs.y, step - 1, slab, this->hidden);
    }
    this->expect(prefetch, call.saved, step - 2, slab, this->record);  // the next step's c_p
    this->expect(prefetch, call.injection, step - 1, slab, this->record);
    this->expect(prefetch, call.d_outputs.y, step - 1, slab, this->hidden);
    this->expect(prefetch, call.adjoints, step - 1, slab, 2 * this->hidden);
  }

  const Both<Pull<Real>> pull_{{workspace, this->input_side(call.inputs)},
                               {workspace, this->hidden_side(call.inputs)}};
};

// A gradient penalty gives the inputs a tangent. MAML and Hessian-vector products give the weights
// one too, which adds the products with t_push_ and t_pull_.
template <class Real, class Cell>
class Tangent : public Sweep<Real, Cell> {
  using Base = Sweep<Real, Cell>;
  using Base::at, Base::call, Base::features, Base::schedule, Base::workspace;

 public:
  using Base::Base;

  struct Worker {
    typename Base::Chunk chunk;  // its z holds the tangents of x and h_p
    typename Base::Pair z, ta;
    Rows<Real> th, tc;
    Prefetch prefetch = {};
  };

  Worker new_worker(Index index) const {
    const Index rows = schedule.most_rows();
    return {this->new_chunk(index), this->new_operands(rows), this->new_gates(rows),
            this->new_rows(this->hidden), this->new_rows(this->hidden)};
  }

  void pack(Part part) const {
    for (const auto* push : {&push_.x, &push_.h, &t_push_.x, &t_push_.h}) push->pack(part);
    if (call.d_inputs.x) t_pull_.x.pack(part);
    t_pull_.h.pack(part);
  }

  void run(Index index, Worker& worker) const {
    schedule.for_slabs(index, [&](const Slab& slab) { run(slab, worker); });
    this->flush(worker.chunk, worker.prefetch);
  }

 private:
  void run(const Slab& slab, Worker& w) const {
    const Index hidden = this->hidden;
    const bool weights_move = bool(call.t_inputs.w_ih);
    this->gather(w.th, call.t_inputs.h0, 0, slab, slab.size(), hidden);
    this->gather(w.tc, call.t_inputs.c0, 0, slab, slab.size(), hidden);
    for (Index step = 0; step < slab.steps(); ++step) {
      expect_at(step, slab, w.prefetch);
      const Index live = slab.live(step), first = this->claim(w.chunk, live, w.prefetch);
      const auto tz = Base::from(w.chunk.z, first), da = Base::from(w.chunk.da, first);
      this->gather(tz.x, call.t_inputs.x, step, slab, live, features);
      for (Index r = 0; r < live; ++r) copy(tz.h[r], w.th[r], hidden);
      this->project(push_, tz, w.ta, live, Mode::kSet, w.prefetch);
      if (weights_move) {
        this->gather_operands(w.z, step, slab, live);
        this->set_bias_columns(w.z, live);
        this->project(t_push_, w.z, w.ta, live, Mode::kAdd, w.prefetch);
      }
      for (Index r = 0; r < live; ++r) {
        const Index row = slab.rows[r];
        const Real *saved = at(call.saved, step, row), *c_p = this->previous_carry(step, row);
        const Real *adjoints = at(call.adjoints, step, row), *tax = w.ta.x[r], *tah = w.ta.h[r];
        Real *th = w.th[r], *tc = w.tc[r], *dax = da.x[r], *dah = da.h[r];
        Real *ty = at(call.t_outputs.y, step, row), *j = at(call.injection, step, row);
        for_lanes<Real>(hidden, [=](auto lanes) SEQWGAN_LAMBDA {
          const auto values = Base::load_step(lanes, saved, c_p, hidden);
          const auto dh = lanes.load(adjoints), dc = lanes.load(adjoints + hidden);
          const auto ta = Base::combine(lanes, tax, tah, hidden);
          const auto out = Cell::tangent(values, dh, dc, ta, lanes.load(tc));
          Base::split(lanes, Cell::reverse(values, dh, dc).da, dax, dah, hidden);
          Base::store_record(lanes, j, out.ja, out.jc_p, hidden);
          lanes.store(th, out.th);
          lanes.store(tc, out.tc);
          lanes.store(ty, out.th);
        });
      }
      if (weights_move) pull_through_tangents(da, w, step, slab, live);
    }
    this->scatter(call.t_outputs.h, 0, w.th, slab, slab.size(), hidden);
    this->scatter(call.t_outputs.c, 0, w.tc, slab, slab.size(), hidden);
  }

  void expect_at(Index step, const Slab& slab, Prefetch& prefetch) const {
    prefetch.clear();
    this->expect(prefetch, call.saved, step, slab, this->record);
    this->expect(prefetch, call.adjoints, step, slab, 2 * this->hidden);
    this->expect(prefetch, call.injection, step, slab, this->record);
    this->expect(prefetch, call.t_outputs.y, step, slab, this->hidden);
    this->expect(prefetch, call.t_inputs.x, step + 1, slab, features);
  }

  void pull_through_tangents(const typename Base::Pair& da, Worker& w, Index step,
                             const Slab& slab, Index live) const {
    const auto dz = w.z;  // free again by now
    t_pull_.h(da.h, dz.h, live, w.prefetch);
    const auto add_to = [&](const View& to, Index when, Rows<Real> from, Index width) {
      for (Index r = 0; to && r < live; ++r) add(at(to, when, slab.rows[r]), from[r], width);
    };
    add_to(step ? call.jy : call.d_inputs.h0, step ? step - 1 : 0, dz.h, this->hidden);
    if (!call.d_inputs.x) return;
    t_pull_.x(da.x, dz.x, live, w.prefetch);
    add_to(call.d_inputs.x, step, dz.x, features);
  }

  const Both<Push<Real>> push_{{workspace, Base::unbiased(this->input_side(call.inputs))},
                               {workspace, Base::unbiased(this->hidden_side(call.inputs))}};
  const Both<Push<Real>> t_push_{{workspace, this->input_side(call.t_inputs)},
                                 {workspace, this->hidden_side(call.t_inputs)}};
  const Both<Pull<Real>> t_pull_{{workspace, this->input_side(call.t_inputs)},
                                 {workspace, this->hidden_side(call.t_inputs)}};
};

}  // namespace seqwgan

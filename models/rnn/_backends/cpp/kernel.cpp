// The library's one entry point. It is plain C and uses nothing of torch's or Python's, so a build
// serves every version of both. Each build holds one cell in one type, named by SEQWGAN_CELL and
// SEQWGAN_REAL, which keeps the wait on first use short.

#include "sweeps.h"

namespace seqwgan {
namespace {

// Returns the scratch memory that the layer needs, and runs it only if there is that much.
template <class SomeSweep>
Index run_layer(const Call& call, char* scratch, Index scratch_bytes) {
  Workspace workspace(scratch, scratch_bytes);
  const Schedule schedule(call);
  const Index count = schedule.workers();
  const SomeSweep sweep(call, schedule, workspace);
  std::vector<typename SomeSweep::Worker> workers;
  for (Index i = 0; i < count; ++i) workers.push_back(sweep.new_worker(i));
  if (!workspace.fits()) return workspace.bytes();

  in_parallel(call, count, [&](Index i) { sweep.pack({i, count}); });
  in_parallel(call, count, [&](Index i) { sweep.run(i, workers[i]); });
  if (sweep.wants_weights()) {
    in_parallel(call, count, [&](Index i) { sweep.write_gradients({i, count}); });
  }
  return workspace.bytes();
}

template <template <class, class> class Kind>
Index run(const StackCall& stack, char* scratch, Index scratch_bytes) {
  const Index depth = stack.sizes.depth;
  const auto run_nth = [&](Index nth, Index bytes) {
    const Call call = stack.layer<SEQWGAN_REAL>(stack.sweep == kReverse ? depth - 1 - nth : nth);
    return run_layer<Kind<SEQWGAN_REAL, SEQWGAN_CELL>>(call, scratch, bytes);
  };
  Index needed = 0;
  for (Index nth = 0; nth < depth; ++nth) needed = std::max(needed, run_nth(nth, 0));
  if (needed > scratch_bytes) return needed;
  for (Index nth = 0; nth < depth; ++nth) run_nth(nth, scratch_bytes);
  return 0;
}

}  // namespace
}  // namespace seqwgan

// Runs the sweep and returns 0, or returns the bytes of scratch memory that it needs if it was lent
// fewer. Returns -1 when memory or threads run out.
extern "C" __attribute__((visibility("default"))) seqwgan::Index seqwgan_sweep(
    const seqwgan::StackCall* call, char* scratch, seqwgan::Index scratch_bytes) {
  using namespace seqwgan;
  try {
    switch (call->sweep) {
      case kForward: return run<Forward>(*call, scratch, scratch_bytes);
      case kReverse: return run<Reverse>(*call, scratch, scratch_bytes);
      case kTangent: return run<Tangent>(*call, scratch, scratch_bytes);
    }
  } catch (const std::exception&) {
  }
  return -1;
}

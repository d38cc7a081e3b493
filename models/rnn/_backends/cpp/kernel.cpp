// The library's one entry point. It is plain C and uses nothing of torch's or Python's, so a build
// serves every version of both. Each build holds one cell in one type, named by SEQWGAN_CELL and
// SEQWGAN_REAL, which keeps the wait on first use short.

#include "sweeps.h"

namespace seqwgan {
namespace {

template <class SomeSweep>
Index run(const Call& call, Workspace& workspace) {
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
  return 0;
}

}  // namespace
}  // namespace seqwgan

// Runs the sweep and returns 0, or returns the bytes of scratch memory that it needs if it was lent
// fewer. Returns -1 when memory or threads run out.
extern "C" __attribute__((visibility("default"))) seqwgan::Index seqwgan_sweep(
    const seqwgan::Call* call, char* scratch, seqwgan::Index scratch_bytes) {
  using namespace seqwgan;
  try {
    Workspace workspace(scratch, scratch_bytes);
    switch (call->sweep) {
      case kForward: return run<Forward<SEQWGAN_REAL, SEQWGAN_CELL>>(*call, workspace);
      case kReverse: return run<Reverse<SEQWGAN_REAL, SEQWGAN_CELL>>(*call, workspace);
      case kTangent: return run<Tangent<SEQWGAN_REAL, SEQWGAN_CELL>>(*call, workspace);
    }
  } catch (const std::exception&) {
  }
  return -1;
}

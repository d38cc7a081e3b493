// The library's one entry point. It is plain C and uses nothing of torch's or Python's, so a build
// serves every version of both. Each build holds one cell in one type, named by SEQWGAN_CELL and
// SEQWGAN_REAL, which keeps the wait on first use short.

#include "sweeps.h"

namespace seqwgan {
namespace {

template <class SomeSweep>
Index run(const Call& call) {
  const Schedule schedule(call);
  const Index count = schedule.workers();
  Workspace workspace(call.workspace);
  const SomeSweep sweep(call, schedule, workspace);
  std::vector<typename SomeSweep::Worker> workers;
  for (Index i = 0; i < count; ++i) workers.push_back(sweep.new_worker(i));
  if (!call.workspace) return workspace.bytes();

  in_parallel(call, count, [&](Index i) { sweep.pack({i, count}); });
  in_parallel(call, count, [&](Index i) { sweep.run(i, workers[i]); });
  if (sweep.wants_weights()) {
    in_parallel(call, count, [&](Index i) { sweep.write_gradients({i, count}); });
  }
  return 0;
}

}  // namespace
}  // namespace seqwgan

// With a null workspace, returns the bytes of workspace that the call needs. With one, runs the
// sweep and returns 0. Returns -1 when memory or threads run out.
extern "C" __attribute__((visibility("default"))) seqwgan::Index seqwgan_sweep(
    const seqwgan::Call* call) {
  using namespace seqwgan;
  try {
    switch (call->sweep) {
      case kForward: return run<Forward<SEQWGAN_REAL, SEQWGAN_CELL>>(*call);
      case kReverse: return run<Reverse<SEQWGAN_REAL, SEQWGAN_CELL>>(*call);
      case kTangent: return run<Tangent<SEQWGAN_REAL, SEQWGAN_CELL>>(*call);
    }
  } catch (const std::exception&) {
  }
  return -1;
}

// Multiply-adds on registers alone: the fastest that this CPU can do a matrix product's arithmetic.

#include "schedule.h"

namespace {
using namespace seqwgan;

constexpr int kChains = kRegisters * 3 / 4;  // independent, so that latency does not count

float spin(Index rounds, float factor) {
  Vec<float> sums[kChains], total = {};
  SEQWGAN_UNROLL for (int i = 0; i < kChains; ++i) sums[i] = Vec<float>{} + factor * i;
  for (Index round = 0; round < rounds; ++round) {
    SEQWGAN_UNROLL for (int i = 0; i < kChains; ++i) sums[i] += sums[i] * factor;
  }
  SEQWGAN_UNROLL for (int i = 0; i < kChains; ++i) total += sums[i];
  float result = 0;
  for (int lane = 0; lane < kLanes<float>; ++lane) result += total[lane];
  return result;
}
}  // namespace

// Returns the number of floating-point operations that it did.
extern "C" __attribute__((visibility("default"))) Index burn(ParallelFor parallel_for,
                                                             Index threads, Index rounds) {
  Call call = {};
  call.parallel_for = parallel_for;
  in_parallel(call, threads, [=](Index) {
    volatile float value = 1e-12f;
    value = spin(rounds, value);
  });
  return threads * rounds * kChains * kLanes<float> * 2;
}

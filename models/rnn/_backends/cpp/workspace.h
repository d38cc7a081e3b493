// Scratch memory, cut from one block that the caller lends.
#pragma once

#include "gemm.h"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

namespace seqwgan {

// Once the block is used up it hands out null pointers and goes on counting, which tells the caller
// how much to lend.
class Workspace {
 public:
  Workspace(char* block, Index capacity) : block_(block), capacity_(capacity) {}
  Workspace(const Workspace&) = delete;

  Index bytes() const { return used_; }
  bool fits() const { return used_ <= capacity_; }

  template <class Real>
  Real* take(Index count) {
    const Index start = used_, size = count * sizeof(Real);
    used_ += round_up(size, kLineBytes) + kLineBytes;
    if (!fits()) return nullptr;
#if defined(__SANITIZE_ADDRESS__)
    ASAN_POISON_MEMORY_REGION(block_ + start + size, used_ - start - size);
#endif
    return reinterpret_cast<Real*>(block_ + start);
  }

  // The stride is an odd number of cache lines, so that a column spreads over all cache sets.
  template <class Real>
  Rows<Real> rows(Index count, Index width) {
    constexpr Index kLine = kLineBytes / sizeof(Real);
    const Index stride = (ceil_div(width, kLine) | 1) * kLine;
    return {take<Real>(count * stride), stride};
  }

#if defined(__SANITIZE_ADDRESS__)
  ~Workspace() { ASAN_UNPOISON_MEMORY_REGION(block_, std::min(used_, capacity_)); }
#endif

 private:
  char* block_;
  Index capacity_, used_ = 0;
};

}  // namespace seqwgan

// Memory that a coming pointwise pass will touch. The matrix products before it, which leave the
// memory bus idle, fetch it into cache a line at a time.
#pragma once

#include <algorithm>

#include "simd.h"

namespace seqwgan {

class Prefetch {
 public:
  struct Lines {
    const char* first;
    Index count;
  };

  void clear() { next_ = size_ = 0; }

  // A request that continues the one before joins it. Those beyond the capacity are dropped.
  void add(const void* data, Index bytes) {
    const char* begin = static_cast<const char*>(data);
    if (size_ > 0 && ranges_[size_ - 1].end == begin) {
      ranges_[size_ - 1].end += bytes;
    } else if (size_ < kCapacity) {
      ranges_[size_++] = {begin, begin + bytes};
    }
  }

  // The next lines, `most` of them at most. None once all are taken.
  SEQWGAN_INLINE Lines take(Index most) {
    if (next_ == size_) return {nullptr, 0};
    Range& range = ranges_[next_];
    const Lines lines{range.begin, std::min(most, ceil_div(range.end - range.begin, kLineBytes))};
    if (lines.count * kLineBytes < range.end - range.begin) {
      range.begin += lines.count * kLineBytes;
    } else {
      ++next_;
    }
    return lines;
  }

 private:
  struct Range {
    const char *begin, *end;
  };
  static constexpr int kCapacity = 384;
  Range ranges_[kCapacity];
  int next_ = 0, size_ = 0;
};

}  // namespace seqwgan

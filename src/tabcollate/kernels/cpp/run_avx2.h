// The fast lane of the parser: a run of plain numbers with one separator.
//
// It finds all numbers first, so that none waits for the one before. It stops at anything else,
// and the grammar goes on from there.
#pragma once

#include "convert_avx2.h"
#include "find_avx2.h"
#include "writer.h"

#if TC_HAS_AVX2
namespace tabcollate::avx2 {

template <class T>
TC_NOINLINE bool convert_one(const char* p, const char* end, Writer<T>& writer, int64_t index) {
  Number number;
  if (!scan_number(p, end, number) || number.end != end) return false;
  writer.set(index, convert<T>(number, writer.precision));
  return true;
}

// Returns how many of the run's tokens are numbers, before the first that is not.
template <class T>
TC_VECTOR int64_t convert_run(const char* text, const Run& run, Writer<T>& writer) {
  const int64_t first = writer.count[writer.rank];
  for (int64_t done = 0; done < run.count; done += 8) {
    const uint16_t* edges = run.edges + 2 * done;
    unsigned unsure = 255;
    if (first + done + 8 <= writer.value_room) {
      Eight eight = read_eight(text, edges, run.exponents);
      T* out = writer.values + first + done;
      if constexpr (std::is_integral_v<T>) unsure = write_integers(eight, out);
      else unsure = write_floats(text, edges, eight, writer.precision, out);
    }
    unsure = _bzhi_u32(unsure, unsigned(std::min<int64_t>(run.count - done, 8)));
    for (; TC_UNLIKELY(unsure); unsure = _blsr_u32(unsure)) {
      const int64_t i = _tzcnt_u32(unsure);
      if (!convert_one(text + edges[2 * i], text + edges[2 * i + 1], writer, first + done + i)) {
        return done + i;
      }
    }
  }
  return run.count;
}

// Reads numbers from `p`, which moves to the end of the last. Returns how many. The cell ends at
// `end`, and memory may be read up to `limit`.
template <class T>
TC_AVX2 TC_NOINLINE int64_t read_run(const char*& p, const char* end, const char* limit,
                                     char separator, Writer<T>& writer) {
  const char* text = p;
  int64_t readable = limit - p;
  char copy[kWindow + kReach];
  if (readable < kReach) {
    std::memset(copy, 0, sizeof copy);
    std::memcpy(copy, p, size_t(readable));
    text = copy;
    readable = sizeof copy;
  }
  Run run;
  find_numbers(text, end - p, readable, separator, run);
  const int64_t count = convert_run(text, run, writer);
  if (count) p += run.edges[2 * count - 1];
  writer.count[writer.rank] += count;
  return count;
}

}  // namespace tabcollate::avx2
#endif

// Texts that a kernel collects, one after another.
#pragma once

#include <algorithm>
#include <vector>

#include "binding.h"
#include "platform.h"

namespace tabcollate {

inline Object as_bytes(const std::vector<int64_t>& numbers) {
  return Object(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(numbers.data()),
                                          Py_ssize_t(numbers.size() * sizeof(int64_t))));
}

// A null item is an empty one.
class Items {
 public:
  std::vector<int64_t> offsets{0};

  explicit Items(int64_t room = 0) { make_room(size_t(room)); }

  int64_t count() const { return int64_t(offsets.size()) - 1; }
  const char* text() const { return text_.get(); }

  // Memory may be read up to `limit`, if there is one.
  TC_INLINE void put(const char* begin, const char* end, const char* limit = nullptr) {
    const size_t used = size_t(offsets.back()), size = size_t(end - begin);
    if (TC_UNLIKELY(used + size > room_)) make_room(2 * (used + size));
    if (size <= kShort && limit && size_t(limit - begin) >= kShort) {
      std::memcpy(text_.get() + used, begin, kShort);  // a constant size needs no call
    } else {
      std::copy(begin, end, text_.get() + used);
    }
    offsets.push_back(int64_t(used + size));
  }
  void put_null() { offsets.push_back(int64_t{offsets.back()}); }

  // The first corrupt row or -1, and the offsets and the text as bytes.
  PyObject* for_python(int64_t corrupt_row) const {
    const Object ends = as_bytes(offsets);
    const Object all(PyBytes_FromStringAndSize(text(), Py_ssize_t(offsets.back())));
    return Py_BuildValue("LOO", (long long)corrupt_row, ends.get(), all.get());
  }

 private:
  static constexpr size_t kShort = 16;
  std::unique_ptr<char[]> text_;
  size_t room_ = 0;

  void make_room(size_t room) {
    std::unique_ptr<char[]> larger(new char[room + kShort]);
    std::copy_n(text_.get(), offsets.back(), larger.get());
    text_ = std::move(larger), room_ = room;
  }
};

}  // namespace tabcollate

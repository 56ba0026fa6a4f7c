// An output, which is made without the GIL and handed to torch through DLPack.
#pragma once

#include "array.h"

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace tabcollate {

// The DLManagedTensor of https://dmlc.github.io/dlpack, with its shape and its values behind it.
struct Tensor {
  static constexpr const char* kName = "dltensor";

  char* data;
  int32_t device_type, device_id, axes;
  uint8_t type_code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
  void* context;
  void (*deleter)(Tensor*);

  size_t bytes() const { return size_t(axes ? shape[0] * strides[0] : 1) * bits / 8; }

  template <class T>
  T* values() const {
    return reinterpret_cast<T*>(data);
  }

  static Tensor* make(Type type, const int64_t* shape, int axes) {
    constexpr size_t kLine = 64;
    constexpr uint8_t kCodes[] = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 6, 2, 0, 4};  // by Type
    const size_t head = sizeof(Tensor) + 16 * size_t(axes);
    double most = 8;
    size_t bytes = size_t(kTypeBytes[int(type)]);
    for (int axis = 0; axis < axes; ++axis) {
      bytes *= size_t(shape[axis]), most *= double(std::max<int64_t>(shape[axis], 1));
    }
    char* memory = most < 0x1p62 ? static_cast<char*>(std::malloc(head + kLine + bytes)) : nullptr;
    if (!memory) throw std::bad_alloc();
    const auto aligned = [](char* p, size_t to) {
      return p + -reinterpret_cast<uintptr_t>(p) % to;
    };
#if defined(MADV_HUGEPAGE)  // as NumPy does, since page faults would take most of the time
    constexpr size_t kHuge = 1 << 22, kPage = 4096;
    if (bytes >= kHuge) madvise(aligned(memory, kPage), bytes - kPage, MADV_HUGEPAGE);
#endif
    int64_t* sizes = reinterpret_cast<int64_t*>(memory + sizeof(Tensor));
    for (int64_t axis = axes - 1, stride = 1; axis >= 0; --axis) {
      sizes[axis] = shape[axis], sizes[axes + axis] = stride;
      stride *= std::max<int64_t>(shape[axis], 1);
    }
    const uint8_t bits = uint8_t(8 * kTypeBytes[int(type)]);
    return new (memory) Tensor{aligned(memory + head, kLine),
                               1,
                               0,
                               axes,
                               kCodes[int(type)],
                               bits,
                               1,
                               sizes,
                               sizes + axes,
                               0,
                               nullptr,
                               [](Tensor* self) { std::free(self); }};
  }
};

// glibc hands freed memory back to the system unless it has once freed a block half as large. A
// batch of many outputs would then pay for its pages anew each time. It needs the GIL.
inline void keep_pages_for([[maybe_unused]] size_t bytes) {
#if defined(__GLIBC__)
  constexpr size_t kMost = 31 << 20;  // that it heeds
  static size_t known = 0;
  if (std::min(bytes, kMost) <= known) return;
  void* volatile block = std::malloc(known = std::min(bytes + bytes / 4, kMost));
  std::free(block);
#endif
}

// Owns a tensor until Python has it.
class Output {
 public:
  Output() = default;
  Output(const Output&) = delete;
  ~Output() { reset(); }

  void allocate(Type type, const int64_t* shape, int axes) {
    tensor_ = Tensor::make(type, shape, axes);
  }
  void allocate(Type type, std::initializer_list<int64_t> shape) {
    allocate(type, shape.begin(), int(shape.size()));
  }
  void reset() { std::free(std::exchange(tensor_, nullptr)); }
  explicit operator bool() const { return tensor_; }
  const Tensor* operator->() const { return tensor_; }

  // torch renames a capsule whose tensor it has taken.
  PyObject* into_capsule() {
    PyObject* capsule = checked(PyCapsule_New(tensor_, Tensor::kName, [](PyObject* self) {
      if (PyCapsule_IsValid(self, Tensor::kName))
        std::free(PyCapsule_GetPointer(self, Tensor::kName));
    }));
    tensor_ = nullptr;
    return capsule;
  }

 private:
  Tensor* tensor_ = nullptr;
};

}  // namespace tabcollate

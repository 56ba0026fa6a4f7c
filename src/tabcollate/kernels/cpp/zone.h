// Time zones. codecs/clock.py makes their tables.
#pragma once

#include <atomic>
#include <map>

#include "search.h"

namespace tabcollate {

class Zone {
 public:
  // Of Python's objects, which may each have another.
  static Zone* unknown() { return named(""); }

  // There is one of each name, which lasts. The GIL guards them, and so `load`.
  static Zone* named(std::string_view name) {
    static auto& zones = *new std::map<std::string, Zone>;
    Zone& zone = zones[std::string(name)];
    if (zone.name_.empty()) zone.name_ = name;
    return &zone;
  }

  // `table_of` takes the name. It gives when each offset starts, and the offsets; or None.
  void load(PyObject* table_of) {
    if (is_loaded() || name_.empty()) return;
    const Object table(PyObject_CallFunction(table_of, "y", name_.c_str()));
    if (is_loaded() || table.get() == Py_None) return;  // the call lets other threads run
    Arguments given(table.get());
    starts_ = given.doubles(), offsets_ = given.doubles();
    require(!starts_.empty() && starts_.size() == offsets_.size(), "bad zone");
    is_loaded_ = true;
  }

  bool is_loaded() const { return is_loaded_; }

  // From seconds in UTC to those of its clocks. False if the table does not reach so far.
  bool shift(double* seconds, int64_t count) const {
    if (!is_loaded()) return false;
    bool is_known = true;
    search(starts_.data(), int64_t(starts_.size()), seconds, count, [&](double time, int64_t i) {
      const double offset = offsets_[size_t(i)];
      is_known &= offset == offset || time != time;
      return time + offset;
    });
    return is_known;
  }

 private:
  std::string name_;
  std::vector<double> starts_, offsets_;
  std::atomic<bool> is_loaded_{false};
};

}  // namespace tabcollate

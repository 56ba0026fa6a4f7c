// Threads that share the tasks of one run.
#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <thread>

#include "arena.h"

namespace tabcollate {

// The threads end with the run, so a process that forks leaves none behind.
class Team {
 public:
  // There is an arena for each thread, the caller's first.
  Team(std::deque<Arena>& arenas, int size) : arena_(arenas[0]) {
    threads_.reserve(size_t(size - 1));
    try {
      for (size_t i = 1; i < size_t(size); ++i) {
        threads_.emplace_back([this, &arena = arenas[i]] { help(arena); });
      }
    } catch (const std::exception&) {  // no more threads can be had, and those there are will do
    }
  }

  ~Team() {
    is_over_ = true;
    for (std::thread& thread : threads_) thread.join();
  }

  int size() const { return int(threads_.size()) + 1; }
  Arena& arena() const { return arena_; }

  // Calls `task(index, arena)` for each index, and waits for all.
  template <class Task>
  void for_each(int64_t count, Task task) {
    if (threads_.empty() || count < 2) {
      for (int64_t index = 0; index < count; ++index) task(index, arena_);
      return;
    }
    Round& round = *new (arena_.allocate<Round>(1)) Round;
    round.count = count, round.task = &task;
    round.call = [](void* own, int64_t index, Arena& arena) {
      (*static_cast<Task*>(own))(index, arena);
    };
    round_ = &round;
    work_on(round, arena_);
    while (round.done < count) std::this_thread::yield();
    if (round.lacked_memory) throw std::bad_alloc();
  }

 private:
  struct Round {
    int64_t count;
    void* task;
    void (*call)(void*, int64_t, Arena&);
    std::atomic<int64_t> next{0}, done{0};
    std::atomic<bool> lacked_memory{false};
  };

  Arena& arena_;
  std::vector<std::thread> threads_;
  std::atomic<Round*> round_{nullptr};
  std::atomic<bool> is_over_{false};

  static void work_on(Round& round, Arena& arena) {
    for (int64_t index; (index = round.next++) < round.count; ++round.done) {
      try {
        round.call(round.task, index, arena);
      } catch (const std::bad_alloc&) {
        round.lacked_memory = true;
      }
    }
  }

  // Rounds follow one another within microseconds, which is less than waking a thread takes.
  void help(Arena& arena) {
    for (Round* last = nullptr; !is_over_;) {
      Round* round = round_;
      if (round == last) std::this_thread::yield();
      else work_on(*(last = round), arena);
    }
  }
};

}  // namespace tabcollate

#include "lib/base/threads.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace gpuferry {
namespace {

std::vector<std::thread> StartUpTo(size_t wanted, const std::function<void()>& work) {
  std::vector<std::thread> threads;
  threads.reserve(wanted);
  try {
    while (threads.size() < wanted) threads.emplace_back(work);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer will do.
  }
  return threads;
}

}  // namespace

void ForEachInParallel(size_t count, size_t most_threads,
                       const std::function<void(size_t)>& visit) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) visit(i);
  };
  const size_t wanted = std::max<size_t>(std::min(count, most_threads), 1);
  std::vector<std::thread> helpers = StartUpTo(wanted - 1, work);
  work();
  for (std::thread& helper : helpers) helper.join();
}

size_t SpareThreads(size_t wanted) {
  std::promise<void> counted;
  std::vector<std::thread> threads =
      StartUpTo(wanted, [over = counted.get_future().share()] { over.wait(); });
  counted.set_value();
  for (std::thread& thread : threads) thread.join();
  return threads.size();
}

}  // namespace gpuferry

#include "copy_threads.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace gpuferry {
namespace {

using Task = CopyThreads::Task;

// Few enough for a signal handler's stack.
using Tasks = std::array<Task, 40>;

Task* TakeBackOldest(Tasks& tasks) {
  Task& oldest = *std::ranges::min_element(tasks, {}, [](const Task& task) {
    return CopyThreads::IsWaiting(task) ? task.piece.offset : SIZE_MAX;
  });
  return CopyThreads::TakeBack(oldest) ? &oldest : nullptr;
}

}  // namespace

CopyThreads::CopyThreads(unsigned threads) {
  sem_init(&wake_, 0, 0);
  // The helpers inherit the mask, so the program's signals go to its own threads.
  const BlockedSignals blocked;
  try {
    while (size() < threads) {
      std::thread& helper = helpers_.emplace_back(&CopyThreads::Serve, this);
      pthread_setname_np(helper.native_handle(), "gpuferry-copy");
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer will do.
  }
}

CopyThreads::~CopyThreads() {
  stopping_ = true;
  for (size_t i = 0; i < helpers_.size(); ++i) sem_post(&wake_);
  for (std::thread& helper : helpers_) helper.join();
  sem_destroy(&wake_);
}

void CopyThreads::MoveTo(const cpu_set_t& cpus) {
  for (std::thread& helper : helpers_)
    pthread_setaffinity_np(helper.native_handle(), sizeof cpus, &cpus);
}

void CopyThreads::Offer(Task& task, size_t threads) {
  task.state = Task::kUnfinished;
  task.offer = nullptr;
  // The count moves on only once the place is filled, or a helper would pass it by. Any caller may
  // move it, so none waits for another.
  for (size_t tries = 0; task.offer == nullptr && tries < offers_.size(); ++tries) {
    size_t next = offers_made_;
    std::atomic<Task*>& place = offers_[next % offers_.size()];
    if (Task* none = nullptr; place.compare_exchange_strong(none, &task)) task.offer = &place;
    offers_made_.compare_exchange_strong(next, next + 1);
  }
  unsigned awake = awake_;
  if (awake + 1 < std::min<size_t>(threads, size()) &&
      awake_.compare_exchange_strong(awake, awake + 1))
    sem_post(&wake_);
}

bool CopyThreads::IsWaiting(const Task& task) {
  return task.state == Task::kUnfinished && (task.offer == nullptr || *task.offer == &task);
}

bool CopyThreads::TakeBack(Task& task) {
  Task* offered = &task;
  return IsWaiting(task) &&
         (task.offer == nullptr || task.offer->compare_exchange_strong(offered, nullptr));
}

bool CopyThreads::Copy(const Piece& whole) {
  Tasks tasks;
  const bool fresh = whole.use == CopyUse::kReceiveFresh;
  bool ok = true;
  size_t next = 0;
  Backoff idle;
  for (bool unfinished = true; unfinished; idle.Pause()) {
    unfinished = false;
    for (Task& task : tasks) {
      const Task::State state = task.state;
      if (state == Task::kFailed) ok = false;
      if (state != Task::kUnfinished && ok && next < whole.bytes) {
        task.piece = whole.Part(next, fresh ? LeftInPageTable(whole.host.At(next)) : kPieceBytes);
        next += task.piece.bytes;
        Offer(task, ThreadsFor(whole.bytes));
        idle.Reset();
      } else if (state != Task::kUnfinished) {
        continue;
      }
      unfinished = true;
    }
    Task* own = TakeBackOldest(tasks);
    if (own == nullptr) continue;
    own->state = own->piece.Copy() ? Task::kDone : Task::kFailed;
    idle.Reset();
  }
  return ok;
}

void CopyThreads::Serve() {
  while (!stopping_) {
    if (sem_wait(&wake_) != 0) continue;
    HelpUntilIdle();
    --awake_;
  }
}

void CopyThreads::HelpUntilIdle() {
  for (Backoff idle; idle.spinning();) {
    size_t seen = offers_seen_;
    const size_t made = offers_made_;
    if (seen == made) continue;
    // The callers may have gone round many times alone.
    const size_t next = made - std::min(made - seen, offers_.size());
    std::atomic<Task*>& place = offers_[next % offers_.size()];
    if (!offers_seen_.compare_exchange_strong(seen, next + 1)) continue;
    Task* task = place.exchange(nullptr);
    if (task == nullptr) continue;
    task->state = task->piece.Copy() ? Task::kDone : Task::kFailed;
    idle.Reset();
  }
}

BlockedSignals::BlockedSignals() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGBUS, SIGSEGV}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &before_);
}

BlockedSignals::~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

void Backoff::Pause() const {
  // Unlike libc's nanosleep, this is no cancellation point.
  const timespec nap = {.tv_nsec = 20'000};
  if (!spinning()) syscall(SYS_nanosleep, &nap, nullptr);
}

}  // namespace gpuferry

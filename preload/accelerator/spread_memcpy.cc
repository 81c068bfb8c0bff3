#include <algorithm>
#include <cerrno>

#include "preload/accelerator/copy.h"
#include "preload/accelerator/helpers.h"
#include "preload/accelerator/memcpy.h"
#include "preload/accelerator/pinned_memory.h"

namespace gpuferry::accelerator {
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

bool Spread(const Piece& whole, CopyThreads& helpers) {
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
        helpers.Offer(task, CopyThreads::ThreadsFor(whole.bytes));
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

}  // namespace

bool SpreadMemcpy(char* to, const char* from, size_t bytes) {
  if (to < from + bytes && from < to + bytes) return false;
  const bool into_pinned = IsPinned(to, bytes);
  if (!into_pinned && !IsPinned(from, bytes)) return false;
  CopyThreads* helpers = HelpersIfStarted();
  if (helpers == nullptr) return false;

  const int error = errno;
  // A handler that jumped out, or forked, would leave the helpers with tasks that are gone.
  const BlockedSignals blocked;
  char* source = const_cast<char*>(from);
  const Piece whole = {
      .pinned = into_pinned ? to : source,
      .host = {into_pinned ? source : to},
      .bytes = bytes,
      .use = into_pinned ? CopyUse::kSend : UseOfReceive({to}, bytes, helpers->size()),
      .guarded = ProgramHandlesFaults()};
  const Stopwatch stopwatch(Outcome::kMemcpy);
  const bool done = Spread(whole, *helpers);
  Count(done ? Outcome::kMemcpy : Outcome::kFailed, bytes);
  errno = error;
  return done;
}

}  // namespace gpuferry::accelerator

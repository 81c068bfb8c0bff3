#include <algorithm>
#include <cerrno>

#include "preload/accelerator/copy.h"
#include "preload/accelerator/helpers.h"
#include "preload/accelerator/memcpy.h"
#include "preload/accelerator/pinned_memory.h"

namespace gpuferry::accelerator {
namespace {

using Task = CopyThreads::Task;

constexpr size_t kSmallestPiece = size_t{256} << 10;
constexpr size_t kLargestPiece = size_t{2} << 20;
constexpr size_t kBytesPerThread = size_t{1} << 20;

bool Spread(const Piece& whole, CopyThreads& helpers) {
  // Few enough for a signal handler's stack.
  std::array<Task, 24> tasks;
  const size_t threads = std::max<size_t>(whole.bytes / kBytesPerThread, 4);
  const size_t piece_bytes =
      std::clamp(whole.bytes / 64 / 4096 * 4096, kSmallestPiece, kLargestPiece);
  bool ok = true;
  size_t next = 0;
  Backoff idle;
  for (bool unfinished = true; unfinished; idle.Pause()) {
    unfinished = false;
    for (Task& task : tasks) {
      const Task::State state = task.state;
      if (state == Task::kFailed) ok = false;
      if (state != Task::kUnfinished && ok && next < whole.bytes) {
        task.piece = whole.Part(next, piece_bytes);
        next += piece_bytes;
        helpers.Offer(task, threads);
        idle.Reset();
      } else if (state != Task::kUnfinished) {
        continue;
      }
      unfinished = true;
    }
    const auto own = std::ranges::find_if(tasks, CopyThreads::TakeBack);
    if (own == tasks.end()) continue;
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
  const Piece whole = {.pinned = into_pinned ? to : source,
                       .host = {into_pinned ? source : to},
                       .bytes = bytes,
                       .use = into_pinned ? CopyUse::kSend : CopyUse::kReceive,
                       .guarded = ProgramHandlesFaults()};
  const Stopwatch stopwatch(Outcome::kMemcpy);
  const bool done = Spread(whole, *helpers);
  Count(done ? Outcome::kMemcpy : Outcome::kFailed, bytes);
  errno = error;
  return done;
}

}  // namespace gpuferry::accelerator

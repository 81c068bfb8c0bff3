#include <cerrno>

#include "preload/accelerator/copy.h"
#include "preload/accelerator/helpers.h"
#include "preload/accelerator/memcpy.h"
#include "preload/accelerator/pinned_memory.h"
#include "preload/accelerator/recorded.h"

namespace gpuferry::accelerator {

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
  const Recorded recorded(into_pinned ? "HtoD memcpy" : "DtoH memcpy");
  const bool done = helpers->Copy(whole);
  Count(done ? Outcome::kMemcpy : Outcome::kFailed, bytes);
  errno = error;
  return done;
}

}  // namespace gpuferry::accelerator

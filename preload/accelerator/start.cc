// What happens as the library is loaded. Most processes use no CUDA, so it is next to nothing.
#include "preload/accelerator/settings.h"
#include "preload/accelerator/tally.h"

namespace gpuferry::accelerator {
namespace {

// Before the program can change its environment or its user.
[[gnu::constructor]] void Start() {
  ProgramSettings();
  ProgramTally().library_loaded = true;
}

}  // namespace

// Otherwise a program that was built with ASan refuses to start after any preloaded library.
extern "C" [[gnu::visibility("default"), gnu::no_sanitize("thread")]] const char*
__asan_default_options() {
  return "verify_asan_link_order=0";
}

}  // namespace gpuferry::accelerator

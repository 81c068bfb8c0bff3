// A copy that the program asks for, and whether it is one that staging makes just as the driver
// does.
#pragma once

#include <variant>

#include "kernels/staged/staging_buffers.h"
#include "preload/accelerator/driver_abi.h"
#include "preload/accelerator/tally.h"

namespace gpuferry::accelerator {

// A linear copy has rows of one byte.
struct Copy {
  struct End {
    Rows rows;
    // What the call says that it is.
    MemoryType declared = kUnknown;
  };

  End to;
  End from;
  size_t height = 0;

  size_t bytes() const { return to.rows.width * height; }
};

// An end that is an array, or that the driver might refuse, has a null address.
Copy Describe(const Copy2d& copy);

// The copy as a transfer with the current context's GPU, or why it is left alone.
std::variant<Transfer, Outcome> Inspect(const Copy& copy);

bool IsPageable(const char* address);

// If it does, a fault has to come on the thread that made the call. If not, any thread's will end
// the program alike.
bool ProgramHandlesFaults();

}  // namespace gpuferry::accelerator

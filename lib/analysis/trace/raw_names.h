// PyTorch writes names into its JSON as they are, with any quotes, and with Windows's backslashes.
#pragma once

#include <span>

namespace gpuferry::trace {

// `text` follows the key "name". If the value is no JSON string, and ends where PyTorch's do, its
// quotes become apostrophes and its backslashes become slashes.
void MendRawName(std::span<char> text);

}  // namespace gpuferry::trace

#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <string>
#include <vector>

// The seed comes from RC_PARAMS, which CTest sets. RC_ASSERT evaluates both sides of ||, unless the
// whole condition has parentheses of its own.
#define EXPECT_PROPERTY(...) EXPECT_TRUE(rc::check(__VA_ARGS__))

namespace gpuferry {

// From 0 to `end` - 1, whatever the size of the test.
inline size_t Below(size_t end) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, end)); }

// Text that gets further into a parser than random bytes do: `valid` with a few pieces cut out,
// doubled or replaced.
inline std::string Mangled(std::string valid) {
  const std::vector<std::string> pieces = {"",      "",    "\n",   " ",
                                           ",",     ":",   "..",   "-",
                                           "=",     "\"",  "[",    "]",
                                           "{",     "}",   "0",    "99999999999999999999",
                                           "1e999", "nan", "\xFF", std::string(1, '\0'),
                                           "\x1b"};
  for (size_t edits = Below(3) + 1; edits > 0; --edits) {
    const size_t at = Below(valid.size() + 1);
    const size_t length = Below(6);
    valid.replace(at, length,
                  Below(5) == 0 ? valid.substr(at, length) + valid.substr(at, length)
                                : pieces[Below(pieces.size())]);
  }
  return valid;
}

}  // namespace gpuferry

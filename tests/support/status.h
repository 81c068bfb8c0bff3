#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>

#include "lib/base/status.h"
#include "lib/model/errors.h"

#define EXPECT_OK(...) EXPECT_EQ((__VA_ARGS__), absl::OkStatus())
#define ASSERT_OK(...) ASSERT_EQ((__VA_ARGS__), absl::OkStatus())

namespace gpuferry {

// The value, or else the test fails here with the error.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

// The error's message and hint; empty if there is none.
template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return ErrorText(result.status());
}

using testing::HasSubstr;

}  // namespace gpuferry

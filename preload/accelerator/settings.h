// The accelerator's variables. The command reads them too, to name a bad one.
#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace gpuferry::accelerator {

struct Variable {
  const char* name;
  size_t least;
  size_t most;
};

inline constexpr Variable kOn = {"GPUFERRY_ACCELERATE", 0, 1};
inline constexpr Variable kMemcpyOn = {"GPUFERRY_ACCELERATE_MEMCPY", 0, 1};
inline constexpr Variable kMinBytes = {"GPUFERRY_ACCELERATE_MIN_BYTES", 1, size_t{1} << 40};
inline constexpr Variable kThreads = {"GPUFERRY_STAGED_THREADS", 1, 16};

class Settings {
 public:
  Settings() {
    Read(kOn, on_);
    Read(kMemcpyOn, memcpy_on_);
    Read(kMinBytes, min_bytes_);
    Read(kThreads, threads_);
  }

  // The library cannot report a bad value, so that turns it off.
  bool on() const { return on_ == 1 && bad_ == nullptr; }
  bool memcpy_on() const { return on() && memcpy_on_ == 1; }
  size_t min_bytes() const { return min_bytes_; }
  unsigned most_threads() const { return static_cast<unsigned>(threads_); }
  const Variable* bad_variable() const { return bad_; }

 private:
  void Read(const Variable& variable, size_t& value) {
    const char* set = std::getenv(variable.name);
    if (set == nullptr || *set == '\0') return;
    const std::string_view text = set;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end() || value < variable.least ||
        value > variable.most)
      bad_ = &variable;
  }

  size_t on_ = 1;
  size_t memcpy_on_ = 1;
  size_t min_bytes_ = size_t{4} << 20;
  size_t threads_ = kThreads.most;
  const Variable* bad_ = nullptr;
};

// As they were when the program started.
inline const Settings& ProgramSettings() {
  static const Settings settings;
  return settings;
}

}  // namespace gpuferry::accelerator

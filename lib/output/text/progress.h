#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "lib/output/text/terminal.h"

namespace gpuferry::output {

// One line on standard error that is redrawn in place. In a pipe it draws nothing.
class ProgressBar {
 public:
  explicit ProgressBar(const Terminal& terminal) : terminal_(terminal) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { Clear(); }

  // `fraction` is of the time since the first update. Without one there is only the text.
  void Update(std::optional<double> fraction, const std::string& text);
  // Counts the time left down.
  void Redraw();
  void Clear();

  // A line that stays, on a terminal or in a pipe.
  void Say(const std::string& text);

 private:
  using Clock = std::chrono::steady_clock;

  Terminal terminal_;
  std::optional<double> fraction_;
  std::string text_;
  std::optional<Clock::time_point> start_;
  std::optional<Clock::time_point> expected_end_;
  bool drawn_ = false;
};

}  // namespace gpuferry::output

#include "lib/output/text/progress.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>

#include "lib/base/text.h"

namespace gpuferry::output {

void ProgressBar::Update(std::optional<double> fraction, const std::string& text) {
  fraction_ = fraction;
  text_ = Printable(text);
  if (fraction && !start_) start_ = Clock::now();
  if (fraction && start_ && *fraction > 0)
    expected_end_ =
        *start_ + std::chrono::duration_cast<Clock::duration>((Clock::now() - *start_) / *fraction);
  Redraw();
}

void ProgressBar::Redraw() {
  if (!terminal_.interactive || text_.empty()) return;
  constexpr int kCells = 20;
  std::string line;
  size_t used = 1;
  if (fraction_) {
    for (int cell = 0; cell < kCells; ++cell)
      line += cell < *fraction_ * kCells ? terminal_.Pick("█", "#") : terminal_.Pick("░", ".");
    line += fmt::format(" {:3.0f}%  ", *fraction_ * 100);
    if (expected_end_)
      line += fmt::format(
          "{:.0f} s left  ",
          std::max(1.0, std::ceil(
                            std::chrono::duration<double>(*expected_end_ - Clock::now()).count())));
    used += DisplayWidth(line);
  }
  line += CleanUtf8(text_.substr(0, terminal_.width - std::min(used, terminal_.width)));
  fputs(("\r" + line + "\x1b[K").c_str(), stderr);
  drawn_ = true;
}

void ProgressBar::Clear() {
  if (std::exchange(drawn_, false)) fputs("\r\x1b[K", stderr);
}

void ProgressBar::Say(const std::string& text) {
  Clear();
  fputs((Printable(text) + "\n").c_str(), stderr);
}

}  // namespace gpuferry::output

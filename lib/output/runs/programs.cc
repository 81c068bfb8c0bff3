// Two diagnoses, side by side.

#include <algorithm>

#include "lib/base/units.h"
#include "lib/model/fixes.h"
#include "lib/output/runs/comparisons.h"
#include "lib/output/runs/run_summary.h"

namespace gpuferry::output {
namespace {

std::string TimeOf(const v1::TimeSplit& split) {
  return FormatSeconds(split.seconds()) + (split.one_step() ? " a step" : " in all");
}

std::string CopiesOf(const v1::TimeSplit& split) {
  return ShareOfTime(split.exposed_copy_seconds() / split.seconds());
}

std::vector<Cell> AnswerOnPrograms(const v1::Comparison& comparison) {
  const v1::TimeSplit& was = comparison.before_split();
  const v1::TimeSplit& is = comparison.after_split();
  std::vector<Cell> answer = {
      fmt::format("{}, now {}; copies {}, now {}.", TimeOf(was),
                  was.one_step() == is.one_step() ? FormatSeconds(is.seconds()) : TimeOf(is),
                  CopiesOf(was), CopiesOf(is))};
  const double outside = std::max(was.other_copy_seconds(), is.other_copy_seconds());
  if (outside > std::max(was.seconds(), is.seconds())) {
    answer.emplace_back(fmt::format("Copies outside the loop {}, now {}.",
                                    FormatSeconds(was.other_copy_seconds()),
                                    FormatSeconds(is.other_copy_seconds())));
  }
  const std::string subject = is.one_step() ? "A step" : "It";
  for (const v1::CaseChange& time : comparison.cases()) {
    if (time.outcome() == v1::OUTCOME_FASTER) {
      answer.emplace_back(fmt::format("{} is {:.2f} times as fast.", subject, 1 + time.change()),
                          Colour::kGreen);
    } else if (time.outcome() == v1::OUTCOME_SLOWER) {
      answer.emplace_back(fmt::format("{} takes {:.2f} times as long: a regression.", subject,
                                      1 / (1 + time.change())),
                          Colour::kRed);
    } else {
      answer.emplace_back(
          fmt::format("{} is as fast, within {:g}%.", subject, 100 * comparison.threshold()));
    }
  }
  std::ranges::move(DoubtsOf(comparison), std::back_inserter(answer));
  return answer;
}

}  // namespace

Document DocumentOfPrograms(const v1::Comparison& comparison) {
  Grid table{.columns = {{""}, {"before", Align::kRight}, {"after", Align::kRight}}};
  const auto add = [&](const char* name, double (v1::TimeSplit::*part)() const) {
    std::vector<Cell>& row = table.rows.emplace_back(1, name);
    for (const v1::TimeSplit* split : {&comparison.before_split(), &comparison.after_split()}) {
      row.emplace_back(fmt::format("{} ({})", FormatSeconds((split->*part)()),
                                   ShareOfTime((split->*part)() / split->seconds())));
    }
  };
  add("kernels", &v1::TimeSplit::kernel_seconds);
  add("copies that overlap no kernel", &v1::TimeSplit::exposed_copy_seconds);
  add("idle GPU", &v1::TimeSplit::idle_seconds);
  table.rows.push_back(
      {"total", TimeOf(comparison.before_split()), TimeOf(comparison.after_split())});
  return {
      .answer = AnswerOnPrograms(comparison),
      .sections = {{fmt::format("{} against {}", comparison.after(), comparison.before()), table}}};
}

}  // namespace gpuferry::output

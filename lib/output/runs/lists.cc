#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/alike.h"
#include "lib/model/answers.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "lib/model/gpu_list.h"
#include "lib/model/labels.h"
#include "lib/model/links.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/model/times.h"
#include "lib/output/experiments/main_tables.h"
#include "lib/output/runs/comparisons.h"
#include "lib/output/runs/documents.h"

namespace gpuferry::output {
namespace {

// What the table of GPUs has no room for.
std::vector<Cell> NotesOn(const v1::Environment& host) {
  std::vector<GpuItem> items;
  size_t hidden = 0;
  for (const v1::Device* gpu : AllDevices(host)) {
    const bool listed = gpu->index() < static_cast<uint32_t>(host.devices_size());
    const auto note = [&](const std::string& text) {
      items.push_back(
          {gpu->index(), listed ? text : fmt::format("at {}, {}", gpu->pci_bus_id(), text)});
    };
    if (!listed && !IsLost(*gpu)) {
      ++hidden;
    } else if (const absl::Status problem = ProblemOf(*gpu); !problem.ok()) {
      note(MessageOf(problem) + "; " + HintOf(problem));
    }
    if (gpu->has_narrow_link()) {
      note(fmt::format(
          "its link was only {} under a job's load, so it needs a check once it is idle",
          DescribeLink(gpu->narrow_link())));
    }
    if (gpu->confidential_computing())
      note("confidential computing is on, which limits every copy");
    if (gpu->exclusive_process()) note("its compute mode admits one process at a time");
    if (!gpu->mig_instances().empty())
      note("in MIG mode, with " + absl::StrJoin(gpu->mig_instances(), ", "));
  }
  std::vector<Cell> notes;
  for (const AlikeGroup& alike : GroupAlike(items))
    notes.emplace_back(WithGpus(items[alike.members.front()].key, alike.gpus));
  if (hidden > 0)
    notes.emplace_back(
        fmt::format("A cgroup or a container hides {}.", Counted(hidden, "more GPU")));
  if (std::ranges::any_of(host.devices(), [](const v1::Device& gpu) {
        return gpu.path_visibility() > v1::PATH_VISIBILITY_COMPLETE;
      })) {
    notes.emplace_back(
        "This host does not show the whole PCIe path, so a narrower hop may lie above a GPU.");
  }
  return notes;
}

std::string Are(const std::set<uint32_t>& gpus, std::string_view what) {
  return fmt::format("{} {} {}.", GpusInWords(gpus), gpus.size() == 1 ? "is" : "are", what);
}

Cell AnswerDevices(const v1::Environment& host) {
  std::map<std::string, size_t> models;
  std::set<uint32_t> lost;
  std::set<uint32_t> unusable;
  std::set<uint32_t> busy;
  std::set<uint32_t> narrow;
  size_t usable = 0;
  size_t idle = 0;
  for (const v1::Device* gpu : AllDevices(host)) {
    if (IsLost(*gpu)) lost.insert(gpu->index());
  }
  for (const v1::Device& gpu : host.devices()) {
    if (!ProblemOf(gpu).ok()) {
      if (!IsLost(gpu)) unusable.insert(gpu.index());
      continue;
    }
    ++usable;
    ++models[gpu.name()];
    if (gpu.has_used_by()) busy.insert(gpu.index());
    if (gpu.has_narrow_link()) narrow.insert(gpu.index());
    if (gpu.occupancy() == v1::OCCUPANCY_FREE) ++idle;
  }
  std::vector<std::string> sentences;
  if (!lost.empty()) sentences.push_back(Are(lost, "lost"));
  if (!unusable.empty()) sentences.push_back(Are(unusable, "not usable"));
  if (!narrow.empty()) sentences.push_back(Are(narrow, "on a narrower link than at the last pass"));
  std::vector<std::string> kinds;
  kinds.reserve(models.size());
  for (const auto& [name, count] : models)
    kinds.push_back(models.size() == 1 ? name : fmt::format("{} {}", count, name));
  sentences.push_back(
      usable == 0 ? "There is no usable GPU."
                  : fmt::format("{}: {}.", Counted(usable, "usable GPU"), ListInWords(kinds)));
  if (!busy.empty()) sentences.push_back(Are(busy, "in use"));
  if (usable > 0 && idle == usable)
    sentences.emplace_back(usable == 1 ? "It is free." : "All are free.");
  return {AnswerText(sentences), lost.empty() && narrow.empty() ? Colour::kBold : Colour::kRed};
}

std::string GpusOf(const v1::RunSpec& spec) {
  std::set<uint32_t> numbers;
  for (const std::string& gpu : spec.gpus()) {
    uint32_t number = 0;
    if (!absl::SimpleAtoi(gpu, &number)) return absl::StrJoin(spec.gpus(), ", ");
    numbers.insert(number);
  }
  return GpuRanges(numbers);
}

Cell AnswerRunList(const v1::ListRunsResponse& list) {
  std::map<v1::RunState, size_t> states;
  std::map<v1::Verdict, size_t> verdicts;
  for (const v1::Run& run : list.runs()) {
    ++states[run.state()];
    ++verdicts[run.verdict()];
  }
  std::vector<std::string> counts;
  counts.reserve(states.size());
  for (const auto& [state, count] : states)
    counts.push_back(fmt::format("{} {}", count, NameOf(state)));
  std::string text =
      fmt::format("{}{}: {}.", Counted(list.runs_size(), "run"),
                  list.next_page_token().empty() ? "" : " shown", ListInWords(counts));
  for (const v1::Verdict verdict : {v1::VERDICT_FAIL, v1::VERDICT_WARN}) {
    if (verdicts[verdict] > 0)
      text += fmt::format(" {} gave the verdict {}.", Counted(verdicts[verdict], "check"),
                          NameOf(verdict));
  }
  return {text, Colour::kBold};
}

}  // namespace

Document DocumentOf(const v1::ListDevicesResponse& devices, const LayoutLimits& limits) {
  const v1::Environment& host = devices.environment();
  std::vector<std::string> facts = {host.cpu(), Counted(host.cpu_threads(), "thread"),
                                    FormatBytes(host.memory_bytes()), LabelsInWords(host.labels())};
  if (host.has_driver_version()) facts.push_back("driver " + host.driver_version());
  if (host.has_cuda_version()) facts.push_back("built with CUDA " + host.cuda_version());
  std::erase(facts, "");
  Document document{.simulated = devices.simulated(),
                    .answer = {AnswerDevices(host)},
                    .about = host.host() + ": " + absl::StrJoin(facts, ", ")};

  Grid grid{.columns = {{"GPU", Align::kRight},
                        {"name"},
                        {"memory", Align::kRight},
                        {"best link"},
                        {"link under load"},
                        {"path to the CPU"},
                        {"NUMA node", Align::kRight},
                        {"in use by"},
                        {"UUID"}}};
  for (const v1::Device& device : host.devices()) {
    grid.rows.push_back(
        {std::to_string(device.index()), device.name(),
         device.has_memory_bytes() ? FormatBytes(device.memory_bytes()) : "",
         DescribeLink(device.max_link()), DescribeLink(device.link()), DescribePath(device),
         device.has_numa_node() ? std::to_string(device.numa_node()) : "",
         device.occupancy() == v1::OCCUPANCY_UNKNOWN && !device.has_problem() ? "unknown"
                                                                              : device.used_by(),
         device.uuid()});
  }
  Grid merged = grid;
  for (std::vector<Cell>& row : merged.rows) row.pop_back();
  merged = MergeGpuRows(merged);
  const bool merge = !limits.details && merged.rows.size() < grid.rows.size();
  document.sections = {{.table = merge ? merged : grid}, {.paragraphs = NotesOn(host)}};
  if (merge) document.left_out = {"a row for each GPU, with its UUID"};
  return document;
}

Document DocumentOf(const v1::ListRunsResponse& list, const LayoutLimits& /*limits*/) {
  if (list.runs().empty()) return {.answer = {"No runs."}};
  Grid grid{.columns = {{"id"},
                        {"created", Align::kRight},
                        {"experiment or recipe"},
                        {"GPUs"},
                        {"state"},
                        {"verdict"},
                        {"cases", Align::kRight},
                        {"notes"}}};
  const bool all_simulated = std::ranges::all_of(list.runs(), &v1::Run::simulated);
  for (const v1::Run& run : list.runs()) {
    std::vector<std::string> notes = {run.simulated() && !all_simulated ? "simulated" : "",
                                      run.baseline() ? "baseline" : "",
                                      run.scheduled() ? "scheduled" : "", run.waiting().reason(),
                                      LabelsInWords(run.spec().labels())};
    std::erase(notes, "");
    const bool went_wrong =
        run.state() == v1::RUN_STATE_FAILED || run.state() == v1::RUN_STATE_INTERRUPTED;
    grid.rows.push_back({run.id(), FormatTime(run.create_time()), KindOf(run), GpusOf(run.spec()),
                         Cell(NameOf(run.state()), went_wrong ? Colour::kRed : Colour::kPlain),
                         VerdictCell(run.verdict()), std::to_string(run.measurement_count()),
                         absl::StrJoin(notes, ", ")});
  }
  return {all_simulated, {AnswerRunList(list)}, {{.table = grid}}};
}

Document DocumentOf(const v1::RecipeList& list, const LayoutLimits& /*limits*/) {
  if (list.recipes_size() > 1) {
    Grid grid{.columns = {{""}, {""}}};
    for (const v1::RecipeInfo& info : list.recipes())
      grid.rows.push_back({Cell(info.name(), Colour::kBold), info.question()});
    const Cell hint("'gpuferry recipes NAME' describes one.", Colour::kDim);
    return {.sections = {{.table = grid}, {.paragraphs = {hint}}}};
  }
  const v1::RecipeInfo& info = list.recipes(0);
  Section figures{.table = {"Published for " + info.published_on(),
                            {{"figure"}, {"published", Align::kRight}}}};
  for (const v1::PublishedFigure& figure : info.published())
    figures.table.rows.push_back({figure.name(), figure.value()});
  if (info.published().empty()) figures.paragraphs = {"It has no published figures."};
  const std::string how =
      fmt::format("'gpuferry run {}' measures it{}; --print-spec shows the spec.", info.name(),
                  info.published().empty() ? "" : ", and sets its figures beside these");
  Section setup{.paragraphs = {info.setup()}};
  if (info.has_write_up())
    setup.paragraphs.emplace_back("Its write-up is " + info.write_up() + ".");
  return {.answer = {Cell(info.question(), Colour::kBold)},
          .sections = {setup, figures, {.paragraphs = {how}}}};
}

}  // namespace gpuferry::output

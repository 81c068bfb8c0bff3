#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "lib/analysis/compare/statistics.h"
#include "lib/analysis/fleet/members.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/checks.h"
#include "lib/model/gpu_list.h"
#include "lib/model/labels.h"
#include "lib/model/links.h"
#include "lib/model/times.h"
#include "lib/output/fleets/documents.h"
#include "lib/output/fleets/groups.h"
#include "lib/output/reports/reports.h"
#include "lib/output/runs/documents.h"
#include "lib/output/runs/health.h"

namespace gpuferry::output {
namespace {

std::vector<const v1::Device*> InOrder(const v1::Environment& host) {
  std::vector<const v1::Device*> gpus = AllDevices(host);
  std::ranges::stable_sort(gpus, {}, &v1::Device::index);
  return gpus;
}

Section Host(const v1::Run& run) {
  const v1::Environment& host = run.environment();
  Section section{"Identity", {.columns = {{""}, {""}}}};
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) section.table.rows.push_back({name, value});
  };
  add("host", host.host());
  add("called as", run.target());
  add("labels", LabelsInWords(host.labels()));
  add("CPU", host.has_cpu() ? host.cpu() + ", " + Counted(host.cpu_threads(), "thread") : "");
  add("kernel", host.kernel());
  add("driver", host.driver_version());
  add("measured", run.has_end_time() ? FormatTime(run.end_time()) : "");
  add("by", "gpuferry " + host.gpuferry_version() + ", run " + run.id());
  return section;
}

Section Cards(const v1::Environment& host) {
  Section section{.table = {.columns = {{"GPU", Align::kRight},
                                        {"model"},
                                        {"UUID"},
                                        {"serial"},
                                        {"PCI address"},
                                        {"VBIOS"},
                                        {"state"}}}};
  for (const v1::Device* gpu : InOrder(host)) {
    section.table.rows.push_back({std::to_string(gpu->index()), gpu->name(), gpu->uuid(),
                                  gpu->serial(), gpu->pci_bus_id(), gpu->vbios_version(),
                                  Cell(gpu->problem(), Colour::kRed)});
  }
  return section;
}

Cell LinkCell(const v1::Link& link, const v1::Link& best) {
  const bool worse = RawBytesPerSecond(link).value_or(INFINITY) < RawBytesPerSecond(best);
  return {DescribeLink(link), worse ? Colour::kRed : Colour::kPlain};
}

Cell Errors(bool known, uint64_t count) {
  return {known ? std::to_string(count) : "", count > 0 ? Colour::kYellow : Colour::kPlain};
}

Section Path(const v1::Environment& host) {
  Section section{"Path from each GPU up to the CPU",
                  {.columns = {{"GPU", Align::kRight},
                               {"link to port"},
                               {"under load"},
                               {"both ends can do"},
                               {"replays in the run", Align::kRight},
                               {"AER errors in the run", Align::kRight},
                               {"NUMA node", Align::kRight},
                               {"throttled by"}}}};
  std::set<uint32_t> hidden;
  for (const v1::Device& gpu : host.devices()) {
    // The first hop of a path is the GPU's own link.
    const v1::Link& best = gpu.path().empty() ? gpu.max_link() : gpu.path(0).max_link();
    section.table.rows.push_back({std::to_string(gpu.index()),
                                  gpu.path().empty() ? "" : gpu.path(0).port(),
                                  LinkCell(gpu.link(), best), DescribeLink(best),
                                  Errors(gpu.has_pcie_replays_in_run(), gpu.pcie_replays_in_run()),
                                  Errors(gpu.has_aer_errors_in_run(), gpu.aer_errors_in_run()),
                                  gpu.has_numa_node() ? std::to_string(gpu.numa_node()) : "",
                                  Cell(absl::StrJoin(gpu.throttling(), ", "), Colour::kYellow)});
    for (int i = 1; i < gpu.path_size(); ++i) {
      const v1::Hop& hop = gpu.path(i);
      section.table.rows.push_back(
          {"", hop.port(), LinkCell(hop.link(), hop.max_link()), DescribeLink(hop.max_link())});
    }
    if (gpu.path_visibility() != v1::PATH_VISIBILITY_COMPLETE) hidden.insert(gpu.index());
  }
  if (!hidden.empty()) {
    section.notes.emplace_back(fmt::format(
        "The path of {} may have hops that this machine cannot see. The provider can, from the "
        "physical host.",
        GpusInWords(hidden)));
  }
  return section;
}

// The rates of other hosts' GPUs in the same group and of the same model.
struct Peers {
  Peers(const v1::FleetReport& fleet, const v1::FleetRow& own) {
    for (const v1::FleetRow& row : fleet.rows()) {
      if (row.run_id() == own.run_id() || !row.has_bytes_per_second() ||
          row.group() != own.group() || row.model() != own.model())
        continue;
      rates.push_back(row.bytes_per_second());
      nodes.insert(row.node());
    }
  }

  std::vector<double> rates;
  std::set<std::string_view> nodes;
};

Cell PeersAnswer(const v1::FleetReport& fleet, const std::vector<const v1::FleetRow*>& own) {
  std::set<uint32_t> outliers;
  const v1::FleetRow* worst = own.front();
  for (const v1::FleetRow* row : own) {
    if (!row->outlier()) continue;
    if (outliers.empty() || row->relative_speed() < worst->relative_speed()) worst = row;
    outliers.insert(row->gpu());
  }
  const Peers peers(fleet, *worst);
  const std::string others =
      fmt::format("{} of the same model on {}", Counted(peers.rates.size(), "GPU"),
                  Counted(peers.nodes.size(), "other node"));
  if (outliers.empty()) {
    return peers.rates.size() + 1 < fleet::kFewestForOutliers
               ? Cell("There is not enough to tell from " + others + ".", Colour::kYellow)
               : Cell("No GPU stands out from " + others + ".");
  }
  return {fmt::format("{} {} {:.0f}% of the typical speed of {}, in {}.", GpusInWords(outliers),
                      outliers.size() == 1 ? "has" : "have as little as",
                      100 * worst->relative_speed(), others, worst->worst_case()),
          worst->state() == v1::NODE_STATE_NEEDS_ACTION ? Colour::kRed : Colour::kYellow};
}

DotPlot AmongPeersPlot(const v1::FleetReport& fleet, const std::vector<const v1::FleetRow*>& own) {
  DotPlot plot{.title = "Each GPU's rate: " + fleet.headline_case(),
               .legend = {"other nodes' GPUs", "this node's"}};
  const CohortNames names(fleet);
  for (const v1::FleetRow* row : own) {
    auto& dots = plot.bands[names.Of(row->group(), row->model())];
    if (dots.empty()) {
      for (const double rate : Peers(fleet, *row).rates) dots.push_back({rate, 0, "a peer", ""});
    }
    const std::string name = fmt::format("GPU {}", row->gpu());
    dots.insert(dots.begin(), {row->bytes_per_second(), 1, name,
                               row->state() == v1::NODE_STATE_FINE ? "" : name});
  }
  return plot;
}

Section AmongPeers(const v1::Run& run, const v1::FleetReport& fleet) {
  Section section{.heading = "Peers",
                  .table = {.title = fleet.headline_case(),
                            .columns = {{"GPU", Align::kRight},
                                        {"state"},
                                        {"GB/s", Align::kRight},
                                        {"peers' median GB/s", Align::kRight},
                                        {"peers' range", Align::kRight},
                                        {"peers that are faster", Align::kRight}}}};
  std::vector<const v1::FleetRow*> own;
  for (const v1::FleetRow& row : fleet.rows()) {
    if (row.run_id() != run.id() || !row.has_bytes_per_second()) continue;
    const std::vector<double> rates = Peers(fleet, row).rates;
    if (rates.empty()) continue;
    own.push_back(&row);
    const auto [least, most] = std::ranges::minmax(rates);
    section.table.rows.push_back(
        {std::to_string(row.gpu()), StateCell(row), FormatNumber(row.bytes_per_second() / 1e9),
         FormatNumber(compare::Median(rates) / 1e9),
         FormatNumber(least / 1e9) + " to " + FormatNumber(most / 1e9),
         fmt::format("{} of {}",
                     std::ranges::count_if(
                         rates, [&](double rate) { return rate > row.bytes_per_second(); }),
                     rates.size())});
  }
  if (own.empty()) {
    section.paragraphs = {
        {"No other node has an undisturbed figure for the same model and case as this run.",
         Colour::kYellow}};
  } else {
    section.paragraphs = {PeersAnswer(fleet, own)};
    section.figures = {AmongPeersPlot(fleet, own)};
  }
  return section;
}

std::vector<Section> History(const std::optional<v1::ListChecksResponse>& history) {
  if (!history) {
    return {{.heading = "History",
             .paragraphs = {"A saved run has no history. To include it, make this report with "
                            "--server and the run's id, or with --history."}}};
  }
  Document document = DocumentOf(*history, {.width = SIZE_MAX});
  for (Section& section : document.sections) section.figures.clear();
  document.sections.insert(
      document.sections.begin(),
      {.heading = "History", .paragraphs = document.answer, .figures = {TrendOf(*history)}});
  return document.sections;
}

}  // namespace

Document NodeReportOf(const v1::Run& run, const NodeEvidence& evidence) {
  std::vector<Section> node = {Host(run), Cards(run.environment()), Path(run.environment())};
  std::ranges::move(History(evidence.history), std::back_inserter(node));
  if (evidence.fleet) node.push_back(AmongPeers(run, *evidence.fleet));
  Document ticket = ReportOf(run, node);
  // The history has the node's health as it is now, and a run as it was then.
  const bool live = evidence.history && evidence.history->has_health();
  const std::string faults =
      StandingFaults(live ? evidence.history->health().gpus() : run.unfit_gpus());
  const std::string name = NodeInWords(run.has_target() ? run.target() : run.environment().host(),
                                       run.environment().host());
  if (!faults.empty()) {
    ticket.answer.insert(ticket.answer.begin(), {name + " is " + faults, Colour::kRed});
    ticket.answer[1].text.insert(0, "In this run: ");
  } else if (!name.empty()) {
    ticket.answer[0].text.insert(0, name + ": ");
  }
  if (!name.empty()) ticket.title = name + ": " + ticket.title;
  return ticket;
}

}  // namespace gpuferry::output

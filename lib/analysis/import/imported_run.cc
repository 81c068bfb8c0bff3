#include "lib/analysis/import/imported_run.h"

#include <algorithm>
#include <utility>

#include "lib/analysis/import/import.h"
#include "lib/model/cases.h"

namespace gpuferry::import {
namespace {

constexpr std::string_view kImportApart = "Import each run from a file of its own.";
constexpr FindingKind kRepeats = {"import_repeats", v1::SEVERITY_WARNING, kImportApart};
constexpr FindingKind kRenumbered = {"import_gpu_renumbered", v1::SEVERITY_WARNING, kImportApart};
constexpr FindingKind kPeerReadNote = {"import_peer_read", v1::SEVERITY_INFO};

// Equal for the same case of the same GPU number.
std::string KeyOf(const v1::Measurement& label, bool is_peer_read) {
  return label.SerializeAsString() + (is_peer_read ? "r" : "w");
}

bool IsWithinGpu(const v1::Measurement& m) {
  return m.direction() == v1::DIRECTION_D2D && !m.has_peer_gpu();
}

bool MayBeEqual(const std::string& a, const std::string& b) {
  return a.empty() || b.empty() || a == b;
}

void FillIn(std::string& known, const std::string& more) {
  if (known.empty()) known = more;
}

}  // namespace

// A GPU's number means little outside one output: CUDA_VISIBLE_DEVICES makes any card GPU 0, and
// every host has one. Series are joined only where nothing suggests two cards.
class ImportedRun::Assembler {
 public:
  explicit Assembler(ImportedRun& source)
      : source_(source), findings_(source.findings_), spare_index_(source.highest_index_ + 1) {}

  v1::Run Assemble() {
    size_t listed = source_.origins_.size();
    for (Series& series : source_.series_) {
      if (series.figures.empty()) continue;
      Place(series, std::exchange(listed, series.origin) != series.origin);
    }
    for (const Placed& placed : placed_) {
      if (placed.figure != nullptr) Write(placed);
    }
    return std::move(run_);
  }

 private:
  struct Card {
    uint32_t index = 0;
    std::string address;
    std::string host;
    std::string numbering;
    // Positions in `placed_`, by KeyOf.
    std::map<std::string, size_t> cases;
  };
  struct Placed {
    // Null once it is replaced.
    ImportedFigure* figure = nullptr;
    size_t card = 0;
    size_t peer_card = 0;
  };

  void Place(Series& series, bool first_of_output) {
    const Origin& origin = source_.origins_[series.origin];
    std::map<uint32_t, std::vector<const ImportedFigure*>> figures_by_gpu;
    if (first_of_output) {
      for (const auto& [index, gpu] : origin.gpus) figures_by_gpu.try_emplace(index);
    }
    for (const ImportedFigure& figure : series.figures) {
      figures_by_gpu[figure.label.gpu()].push_back(&figure);
      if (figure.label.has_peer_gpu()) figures_by_gpu.try_emplace(figure.label.peer_gpu());
    }
    std::map<uint32_t, size_t> cards;
    for (const auto& [index, figures] : figures_by_gpu) {
      const auto gpu = origin.gpus.find(index);
      cards[index] = CardFor(gpu == origin.gpus.end() ? ListedGpu{index} : gpu->second, origin,
                             series.line, figures);
    }
    for (ImportedFigure& figure : series.figures) {
      const size_t card = cards[figure.label.gpu()];
      const auto [entry, is_new] =
          cards_[card].cases.try_emplace(KeyOf(figure.label, figure.is_peer_read), placed_.size());
      if (!is_new) {
        ImportedFigure*& earlier = placed_[std::exchange(entry->second, placed_.size())].figure;
        findings_.Add(kRepeats, fmt::format("For {} on GPU {}, the later {} replaced {}.",
                                            DescribeCase(figure.label), cards_[card].index,
                                            FormatRate(figure.bytes_per_second),
                                            FormatRate(earlier->bytes_per_second)));
        earlier = nullptr;
      }
      placed_.push_back(
          {&figure, card, figure.label.has_peer_gpu() ? cards[figure.label.peer_gpu()] : card});
    }
    if (!origin.driver_version.empty() && !run_.environment().has_driver_version())
      run_.mutable_environment()->set_driver_version(origin.driver_version);
  }

  size_t CardFor(const ListedGpu& gpu, const Origin& origin, size_t line,
                 const std::vector<const ImportedFigure*>& figures) {
    auto& same_number = latest_[gpu.index];
    const uint32_t index = same_number.empty() ? gpu.index : spare_index_;
    const auto earlier = same_number.find(gpu.name);
    Card* card = earlier == same_number.end() ? nullptr : &cards_[earlier->second];
    if (card != nullptr && MayBeEqual(card->address, gpu.address) &&
        MayBeEqual(card->host, origin.host) && MayBeEqual(card->numbering, origin.numbering)) {
      const bool proven = !gpu.address.empty() && card->address == gpu.address &&
                          !origin.host.empty() && card->host == origin.host;
      if (proven || !Repeats(*card, figures)) {
        if (!proven)
          findings_.List(kImportGpuAssumed, "Several runs were taken to be of one card for",
                         fmt::format("GPU {}", card->index));
        FillIn(card->address, gpu.address);
        FillIn(card->host, origin.host);
        FillIn(card->numbering, origin.numbering);
        return earlier->second;
      }
      findings_.Add(kRepeats,
                    fmt::format("Line {} measures a GPU {} again. It may be another card, "
                                "so it was imported as GPU {}.",
                                line, gpu.index, index));
    } else if (!same_number.empty()) {
      findings_.Add(kRenumbered,
                    fmt::format("The GPU {} of line {} does not match the earlier one, so it was "
                                "imported as GPU {}.",
                                gpu.index, line, index));
    }
    if (!same_number.empty()) ++spare_index_;
    v1::Device& device = *run_.mutable_environment()->add_devices();
    device.set_index(index);
    device.set_name(gpu.name.empty() ? "unknown" : gpu.name);
    if (gpu.name.starts_with("Simulated")) run_.set_simulated(true);  // Our bandwidthTest mode.
    cards_.push_back({index, gpu.address, origin.host, origin.numbering});
    return same_number[gpu.name] = cards_.size() - 1;
  }

  // A copy within the GPU does not count beside new cases: bandwidthTest repeats it for each kind
  // of host memory.
  static bool Repeats(const Card& card, const std::vector<const ImportedFigure*>& figures) {
    size_t repeats = 0;
    for (const ImportedFigure* figure : figures) {
      if (!card.cases.contains(KeyOf(figure->label, figure->is_peer_read))) continue;
      if (!IsWithinGpu(figure->label) || ++repeats == figures.size()) return true;
    }
    return false;
  }

  void Write(const Placed& placed) {
    const auto& [label, rate, is_peer_read] = *placed.figure;
    const Card& card = cards_[placed.card];
    if (is_peer_read && card.cases.contains(KeyOf(label, false))) {
      findings_.Add(kImportLeftOut,
                    "device_to_device_memcpy_read_ce was left out where the write test has the "
                    "same pair of GPUs.");
      return;
    }
    if (is_peer_read)
      findings_.Add(kPeerReadNote,
                    "Copies between GPUs are from the read test, in which the destination issues "
                    "them. In gpuferry's own, the source does.");
    v1::Measurement& m = *run_.add_measurements() = label;
    m.set_gpu(card.index);
    if (m.has_peer_gpu()) m.set_peer_gpu(cards_[placed.peer_card].index);
    m.set_experiment(m.has_peer_gpu() || m.all_at_once() ? v1::EXPERIMENT_TOPOLOGY
                                                         : v1::EXPERIMENT_TRANSFER);
    m.set_status(rate > 0 ? v1::MEASUREMENT_STATUS_OK : v1::MEASUREMENT_STATUS_SKIPPED);
    if (rate > 0) {
      m.set_bytes_per_second(rate);
      m.set_median_seconds(static_cast<double>(m.bytes()) / rate);
      return;
    }
    m.set_reason("the program printed its rate as 0");
    // A tiny copy's rate rounds to 0, and an old nvbandwidth prints 0 without peer access.
    findings_.List(m.bytes() < kMiB || m.has_peer_gpu() ? kImportLeftOut : kImportFailed,
                   "The rate is 0 for", fmt::format("{} on GPU {}", DescribeCase(m), m.gpu()));
  }

  ImportedRun& source_;
  ImportFindings& findings_;
  uint32_t spare_index_;
  v1::Run run_;
  std::vector<Card> cards_;
  // The last card with each printed number and name, as a position in `cards_`.
  std::map<uint32_t, std::map<std::string, size_t>> latest_;
  std::vector<Placed> placed_;
};

Origin& ImportedRun::StartOutput(const ProgramOutput& output) {
  origins_.push_back({.numbering = output.command ? output.command->numbering : ""});
  return origins_.back();
}

absl::Status ImportedRun::ListGpu(const ListedGpu& gpu) {
  if (++gpus_ > kMostImportGpus) return OverImportLimit(kMostImportGpus, "GPUs");
  highest_index_ = std::max(highest_index_, gpu.index);
  origins_.back().gpus[gpu.index] = gpu;
  return absl::OkStatus();
}

void ImportedRun::StartSeries(size_t line) {
  series_.push_back({.line = line, .origin = origins_.size() - 1});
}

absl::Status ImportedRun::Add(ImportedFigure figure) {
  if (++figures_ > kMostImportFigures) return OverImportLimit(kMostImportFigures, "figures");
  highest_index_ = std::max({highest_index_, figure.label.gpu(), figure.label.peer_gpu()});
  series_.back().figures.push_back(std::move(figure));
  return absl::OkStatus();
}

v1::Run ImportedRun::Assemble() { return Assembler(*this).Assemble(); }

}  // namespace gpuferry::import

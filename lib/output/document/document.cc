#include "lib/output/document/document.h"

#include "lib/base/units.h"

namespace gpuferry::output {

void Shorten(size_t most, Section& section) {
  size_t left_out = 0;
  const auto cut = [&](auto& list) {
    if (list.size() <= most) return;
    left_out += list.size() - most;
    list.resize(most);
  };
  cut(section.table.rows);
  cut(section.notes);
  if (left_out > 0) section.notes.emplace_back(fmt::format("And {} more.", FormatCount(left_out)));
}

std::string SignedPercent(double change) { return fmt::format("{:+.1f}%", change * 100); }

std::string FigureOf(const std::string& case_name, uint64_t bytes, double seconds) {
  const bool copy =
      case_name.starts_with("h2d") || case_name.starts_with("d2h") || case_name.starts_with("d2d");
  return copy && bytes >= kMiB ? FormatRate(static_cast<double>(bytes) / seconds)
                               : FormatSeconds(seconds);
}

std::string NodeInWords(const std::string& name, const std::string& host_name) {
  const std::string own = host_name.substr(0, host_name.find('.'));
  // The name may be an address such as ssh://me@node7.example.com:22.
  const size_t start = name.find_last_of("@/") + 1;
  const std::string_view in_name =
      std::string_view(name).substr(start, name.find_first_of(".:", start) - start);
  return own.empty() || own == in_name || host_name == name ? name
                                                            : fmt::format("{} ({})", name, own);
}

}  // namespace gpuferry::output

#include "lib/analysis/fleet/prices.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <optional>
#include <set>
#include <span>

#include "lib/analysis/fleet/csv_rows.h"
#include "lib/analysis/fleet/dollars.h"
#include "lib/base/text.h"

namespace gpuferry::fleet {
namespace {

constexpr size_t kMostMebibytes = 4;
// Commas come last, since the others' files may have decimal commas.
constexpr std::string_view kSeparators = "\t;,";
constexpr std::string_view kHeaderHint = "start the file with the line instance,dollars_per_hour";

enum class Heading { kOther, kInstance, kPrice, kCurrency };

// Without the case, and whatever joins the words.
std::string Letters(const std::string& cell) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(cell),
                             {{" ", ""}, {"_", ""}, {"-", ""}, {"\n", ""}, {"\"", ""}});
}

Heading HeadingOf(const std::string& cell) {
  const std::string name = Letters(cell);
  if (name == "instance" || name == "instancetype" || name == "instancename")
    return Heading::kInstance;
  if (name == "dollarsperhour" || name == "usdperhour") return Heading::kPrice;
  return name == "currency" ? Heading::kCurrency : Heading::kOther;
}

bool IsHeader(const CsvRow& row) {
  return std::ranges::count(row.cells, Heading::kPrice, HeadingOf) > 0;
}

struct Table {
  char separator = ',';
  std::vector<CsvRow> rows;
};

// The separator is the one that Excel's "sep=" line names, or else that gives a header, or else
// that splits the first row.
absl::StatusOr<Table> SplitTable(std::string text) {
  std::string separators(kSeparators);
  const size_t first_end = std::min(text.find_first_of("\r\n"), text.size());
  if (const std::string first = Letters(text.substr(0, first_end));
      first.starts_with("sep=") && first.size() > 4) {
    separators = first.substr(4, 1);
    text.erase(0, first_end);
  }
  Table best;
  absl::Status error;
  int best_fit = -1;
  for (const char separator : separators) {
    CsvRows split = SplitCsv(text, separator);
    const auto header = std::ranges::find_if(split.rows, IsHeader);
    const int fit = header != split.rows.end() && header->Width() > 1 ? 3
                    : split.rows.empty()                              ? 0
                    : split.rows[0].Width() > 1                       ? 2
                                                                      : 1;
    if (fit <= best_fit) continue;
    best_fit = fit;
    best = {separator, std::move(split.rows)};
    error = split.error;
  }
  RETURN_IF_ERROR(error);
  return best;
}

struct Columns {
  // Null if the file has none.
  const CsvRow* header = nullptr;
  size_t instance = 0;
  size_t price = 1;
  std::optional<size_t> currency;
};

absl::StatusOr<Columns> ColumnsOf(const CsvRow& header) {
  std::map<Heading, size_t> found;
  for (size_t i = 0; i < header.cells.size(); ++i) {
    const Heading heading = HeadingOf(header.cells[i]);
    if (heading == Heading::kOther || found.emplace(heading, i).second) continue;
    return BadInput("the columns {} and {} are ambiguous; keep one",
                    Quoted(header.cells[found[heading]]), Quoted(header.cells[i]));
  }
  if (HeadingOf(header.At(0)) == Heading::kOther && !header.At(0).empty())
    found.emplace(Heading::kInstance, 0);
  if (!found.contains(Heading::kInstance))
    return WithHint(BadInput("the header has no column 'instance'"), kHeaderHint);
  Columns columns{&header, found[Heading::kInstance], found[Heading::kPrice]};
  if (found.contains(Heading::kCurrency)) columns.currency = found[Heading::kCurrency];
  return columns;
}

// A row above the header is skipped, unless that would lose a price or the currency.
absl::Status CheckTitle(const CsvRow& row, const Columns& columns) {
  for (const std::string& cell : row.cells) {
    if (NamesOtherCurrency(cell)) return BadInput("{} names another currency", Quoted(cell));
  }
  if (row.At(columns.instance).empty() || !ParseDollars(row.At(columns.price)).ok())
    return absl::OkStatus();
  return BadInput("it has a price, and the header comes later, on line {}", columns.header->line);
}

// Whether "3,06" or "1,234.50" was typed without quotes, so that it became two cells.
bool IsCutAtComma(const CsvRow& row, const Columns& columns) {
  const std::string price = row.At(columns.price);
  const std::string next = row.At(columns.price + 1);
  if (price.empty() || price.find_first_of(".,") != std::string::npos || next.empty() ||
      !absl::ascii_isdigit(next[0]) || !ParseDollars(price + "," + next).ok())
    return false;
  return columns.header == nullptr || row.cells.size() != columns.header->cells.size() ||
         columns.header->At(columns.price + 1).empty() ||
         (next[0] == '0' && next.size() > 1 && next[1] != '.');
}

absl::Status CheckShape(const CsvRow& row, const Columns& columns, char separator) {
  if (separator == ',' && IsCutAtComma(row, columns)) {
    return WithHint(BadInput("{} is ambiguous: it could be one price or two cells",
                             Quoted(row.At(columns.price) + "," + row.At(columns.price + 1))),
                    "write the price with a decimal point, and no comma");
  }
  if (columns.header != nullptr) {
    if (row.Width() <= columns.header->cells.size()) return absl::OkStatus();
    return BadInput("it has {} cells, and the header has {}", row.Width(),
                    columns.header->cells.size());
  }
  if (HeadingOf(row.At(0)) == Heading::kInstance)
    return WithHint(BadInput("the header has no column 'dollars_per_hour'"), kHeaderHint);
  if (row.Width() <= 2) return absl::OkStatus();
  return WithHint(BadInput("it has {} cells, and no header says which is the price", row.Width()),
                  kHeaderHint);
}

struct PriceEntry {
  size_t line = 0;
  std::string instance;
  std::string price;
  Dollars dollars;
};

absl::StatusOr<PriceEntry> EntryOf(const CsvRow& row, const Columns& columns) {
  PriceEntry entry{row.line, row.At(columns.instance), row.At(columns.price)};
  for (const std::string& cell : {entry.instance, entry.price}) {
    if (CleanUtf8(cell) != cell)
      return WithHint(BadInput("{} is not UTF-8", Quoted(cell)), "save the file as CSV UTF-8");
  }
  if (entry.instance.empty()) return BadInput("the instance's name is empty");
  if (Printable(entry.instance) != entry.instance)
    return BadInput("the name {} has a control character", Quoted(entry.instance));
  if (entry.price.empty()) return BadInput("the price of {} is empty", Quoted(entry.instance));
  if (const std::string currency = columns.currency ? row.At(*columns.currency) : "";
      !std::set<std::string>{"", "usd", "$", "us$"}.contains(Letters(currency)))
    return BadInput("{} is another currency", Quoted(currency));
  ASSIGN_OR_RETURN(entry.dollars, ParseDollars(entry.price));
  return entry;
}

absl::Status AtLine(size_t line, const absl::Status& status) {
  return WithContext(fmt::format("line {}", line), status);
}

absl::StatusOr<std::vector<PriceEntry>> PriceEntriesOf(const Table& table) {
  Columns columns;
  std::span<const CsvRow> rows = table.rows;
  if (const auto header = std::ranges::find_if(rows, IsHeader); header != rows.end()) {
    const absl::StatusOr<Columns> found = ColumnsOf(*header);
    RETURN_IF_ERROR(AtLine(header->line, found.status()));
    columns = *found;
    for (const CsvRow& title : std::span(rows.begin(), header))
      RETURN_IF_ERROR(AtLine(title.line, CheckTitle(title, columns)));
    rows = {header, rows.end()};
  }
  std::vector<PriceEntry> entries;
  for (const CsvRow& row : rows) {
    // Files that were joined repeat it.
    if (columns.header != nullptr && row.cells == columns.header->cells) continue;
    RETURN_IF_ERROR(AtLine(row.line, CheckShape(row, columns, table.separator)));
    absl::StatusOr<PriceEntry> entry = EntryOf(row, columns);
    if (!entry.ok() && columns.header == nullptr && entries.empty())
      return WithHint(AtLine(row.line, entry.status()), kHeaderHint);
    RETURN_IF_ERROR(AtLine(row.line, entry.status()));
    entries.push_back(*std::move(entry));
  }
  return entries;
}

// "1,234" is read as a fraction if the file's other prices have that decimal mark, and only that.
// It is never read as thousands: a price pasted from another locale looks just the same.
absl::Status CheckDecimalMarks(const std::vector<PriceEntry>& entries, char separator) {
  std::set<char> marks;
  for (const PriceEntry& entry : entries) {
    if (entry.dollars.decimal_mark != 0 && !entry.dollars.ambiguous)
      marks.insert(entry.dollars.decimal_mark);
  }
  if (marks.empty() && separator == ',') marks = {'.'};
  for (const PriceEntry& entry : entries) {
    if (!entry.dollars.ambiguous || marks == std::set{entry.dollars.decimal_mark}) continue;
    return WithHint(
        BadInput("line {}: {} is ambiguous: it could be {:.3f} or {:.0f}", entry.line,
                 Quoted(entry.price), entry.dollars.amount, entry.dollars.amount * 1000),
        "write it with two or four decimals");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Prices> ParsePrices(const std::string& bytes) {
  if (bytes.size() > kMostMebibytes << 20)
    return BadInput("it is too large: the limit is {} MiB", kMostMebibytes);
  const std::string text = DecodeText(bytes);
  if (text.find('\0') != std::string::npos)
    return WithHint(BadInput("it is not a text file"), "save it as CSV UTF-8");
  ASSIGN_OR_RETURN(const Table table, SplitTable(text));
  ASSIGN_OR_RETURN(const std::vector<PriceEntry> entries, PriceEntriesOf(table));
  if (entries.empty())
    return WithHint(BadInput("it is empty of prices"), "add lines such as p3.2xlarge,3.06");
  RETURN_IF_ERROR(CheckDecimalMarks(entries, table.separator));
  Prices prices;
  for (const PriceEntry& entry : entries) {
    const double amount = entry.dollars.amount;
    if (prices.try_emplace(entry.instance, amount).first->second == amount) continue;
    const PriceEntry& first = *std::ranges::find(entries, entry.instance, &PriceEntry::instance);
    return BadInput("line {}: {} has two prices: {} here, and {} on line {}", entry.line,
                    Quoted(entry.instance), amount, first.dollars.amount, first.line);
  }
  return prices;
}

}  // namespace gpuferry::fleet

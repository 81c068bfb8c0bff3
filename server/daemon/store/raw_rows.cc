#include "server/daemon/store/raw_rows.h"

#include <unistd.h>

#include <bit>
#include <set>

namespace gpuferry {
namespace {

constexpr uint64_t kFileHeaderBytes = 100;
constexpr uint64_t kLogHeaderBytes = 32;
constexpr uint64_t kFrameHeaderBytes = 24;
enum PageType : uint64_t { kInteriorIndex = 2, kLeafIndex = 10, kLeafTable = 13 };

// Reads from the front of some bytes. Past their end it is no longer `ok`.
class Cursor {
 public:
  Cursor(std::string_view bytes, uint64_t offset) : rest_(bytes) { Take(offset); }

  bool ok() const { return ok_; }
  bool empty() const { return rest_.empty(); }
  size_t left() const { return rest_.size(); }

  std::string_view Take(uint64_t count) {
    ok_ = ok_ && count <= rest_.size();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  uint64_t BigEndian(uint64_t count) {
    uint64_t value = 0;
    for (const unsigned char byte : Take(count)) value = value << 8 | byte;
    return value;
  }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int i = 0; i < 8; ++i) {
      const uint64_t byte = BigEndian(1);
      value = value << 7 | (byte & 0x7F);
      if (byte < 0x80) return value;
    }
    return value << 8 | BigEndian(1);
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

// Empty if they cannot be read.
std::string BytesAt(const Fd& file, uint64_t offset, uint64_t count) {
  std::string bytes(count, '\0');
  return ReadExactly(file.get(), offset, bytes.data(), count).ok() ? bytes : "";
}

uint64_t SizeOf(const Fd& file) { return std::max<off_t>(0, lseek(file.get(), 0, SEEK_END)); }

// The latest committed version of each page.
class Pages {
 public:
  Pages(Fd file, Fd log) : file_(std::move(file)), log_(std::move(log)) {
    const uint64_t stated = Cursor(BytesAt(file_, 0, kFileHeaderBytes), 16).BigEndian(2);
    if (stated >= 512 && std::has_single_bit(stated)) page_bytes_ = stated;
    for (uint64_t number = 1; number <= SizeOf(file_) / page_bytes_; ++number) used_.insert(number);
    ReadLog();
    DropFreePages();
  }

  uint64_t page_bytes() const { return page_bytes_; }
  const std::set<uint64_t>& used() const { return used_; }

  std::string Read(uint64_t number) const {
    if (const auto frame = in_log_.find(number); frame != in_log_.end())
      return BytesAt(log_, frame->second, page_bytes_);
    return number == 0 ? "" : BytesAt(file_, (number - 1) * page_bytes_, page_bytes_);
  }

 private:
  // Frames from before the log was last reset have other salts.
  void ReadLog() {
    uint64_t salts = Cursor(BytesAt(log_, 0, kLogHeaderBytes), 16).BigEndian(8);
    const uint64_t frame_bytes = kFrameHeaderBytes + page_bytes_;
    std::map<uint64_t, uint64_t> uncommitted;
    for (uint64_t at = kLogHeaderBytes; at + frame_bytes <= SizeOf(log_); at += frame_bytes) {
      const std::string header = BytesAt(log_, at, kFrameHeaderBytes);
      Cursor frame(header, 0);
      const uint64_t number = frame.BigEndian(4);
      const bool commits = frame.BigEndian(4) != 0;
      const uint64_t own_salts = frame.BigEndian(8);
      if (salts == 0) salts = own_salts;  // The log's header was zeroed.
      if (own_salts != salts || number == 0) continue;
      uncommitted[number] = at + kFrameHeaderBytes;
      if (!commits) continue;
      for (const auto& [page, offset] : std::exchange(uncommitted, {})) {
        in_log_[page] = offset;
        used_.insert(page);
      }
    }
  }

  // They can still hold the rows of deleted runs.
  void DropFreePages() {
    for (uint64_t trunk = Cursor(Read(1), 32).BigEndian(4); used_.erase(trunk) > 0;) {
      const std::string page = Read(trunk);
      Cursor list(page, 0);
      trunk = list.BigEndian(4);
      for (uint64_t left = list.BigEndian(4); left > 0 && !list.empty(); --left)
        used_.erase(list.BigEndian(4));
    }
  }

  Fd file_;
  Fd log_;
  uint64_t page_bytes_ = 4096;
  std::map<uint64_t, uint64_t> in_log_;
  std::set<uint64_t> used_;
};

// The part of a cell's payload that is on its own page, and then its overflow pages.
std::optional<std::string> ReadPayload(const Pages& pages, uint64_t type, uint64_t size,
                                       Cursor& cell) {
  const uint64_t usable = pages.page_bytes();
  const uint64_t most = type == kLeafTable ? usable - 35 : (usable - 12) * 64 / 255 - 23;
  const uint64_t least = (usable - 12) * 32 / 255 - 23;
  if (size / usable > pages.used().size()) return std::nullopt;
  uint64_t local = size <= most ? size : least + (size - least) % (usable - 4);
  if (local > most) local = least;

  std::string payload(cell.Take(local));
  for (uint64_t next = local < size ? cell.BigEndian(4) : 0; payload.size() < size;) {
    const std::string page = pages.Read(next);
    if (!cell.ok() || page.empty()) return std::nullopt;
    Cursor overflow(page, 0);
    next = overflow.BigEndian(4);
    payload += overflow.Take(size - payload.size());
  }
  return payload;
}

std::optional<SqlValues> ReadColumns(std::string_view payload) {
  Cursor start(payload, 0);
  const uint64_t header_bytes = start.Varint();
  Cursor types(payload.substr(0, header_bytes), payload.size() - start.left());
  Cursor values(payload, header_bytes);
  SqlValues columns;
  while (!types.empty()) {
    const uint64_t type = types.Varint();
    if (type >= 12) {
      std::string bytes(values.Take((type - 12) / 2));
      columns.push_back(type % 2 == 0 ? SqlValue(Blob{std::move(bytes)}) : std::move(bytes));
    } else if (type >= 1 && type <= 6) {
      // The history has no negative number, and none with a fraction.
      columns.emplace_back(static_cast<int64_t>(values.BigEndian(type < 5 ? type : 2 * type - 4)));
    } else if (type == 8 || type == 9) {
      columns.emplace_back(static_cast<int64_t>(type - 8));
    } else {
      columns.emplace_back(nullptr);
    }
  }
  return values.ok() && values.empty() ? std::optional(std::move(columns)) : std::nullopt;
}

std::optional<RawRow> ReadCell(const Pages& pages, uint64_t type, Cursor cell) {
  if (type == kInteriorIndex) cell.Take(4);
  const uint64_t size = cell.Varint();
  RawRow row;
  if (type == kLeafTable) row.rowid = static_cast<int64_t>(cell.Varint());
  const std::optional<std::string> payload = ReadPayload(pages, type, size, cell);
  auto columns = payload ? ReadColumns(*payload) : std::nullopt;
  if (!columns) return std::nullopt;
  row.columns = *std::move(columns);
  return row;
}

}  // namespace

absl::Status VisitRawRows(Fd file, Fd log,
                          const std::function<absl::Status(const RawRow&)>& visit) {
  const Pages pages(std::move(file), std::move(log));
  for (const uint64_t number : pages.used()) {
    const std::string page = pages.Read(number);
    Cursor header(page, number == 1 ? kFileHeaderBytes : 0);
    const uint64_t type = header.BigEndian(1);
    if (type != kInteriorIndex && type != kLeafIndex && type != kLeafTable) continue;
    header.Take(2);
    uint64_t cells = header.BigEndian(2);
    header.Take(type == kInteriorIndex ? 7 : 3);
    for (; cells > 0 && !header.empty(); --cells) {
      if (const std::optional<RawRow> row = ReadCell(pages, type, {page, header.BigEndian(2)}))
        RETURN_IF_ERROR(visit(*row));
    }
  }
  return absl::OkStatus();
}

}  // namespace gpuferry

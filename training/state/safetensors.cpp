#include "state/safetensors.h"

#include <ATen/Functions.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/json.h"
#include "base/terminal_text.h"
#include "core/files.h"

namespace inspan {
namespace {

static_assert(std::endian::native == std::endian::little);

// The format's own limit.
constexpr std::uint64_t largest_header = 100'000'000;
constexpr std::size_t most_dimensions = 64;

struct Dtype {
  std::string_view name;
  at::ScalarType type;
};

constexpr std::array<Dtype, 16> dtypes{{{"F64", at::kDouble},
                                        {"F32", at::kFloat},
                                        {"F16", at::kHalf},
                                        {"BF16", at::kBFloat16},
                                        {"F8_E4M3", at::kFloat8_e4m3fn},
                                        {"F8_E5M2", at::kFloat8_e5m2},
                                        {"C64", at::kComplexFloat},
                                        {"I64", at::kLong},
                                        {"I32", at::kInt},
                                        {"I16", at::kShort},
                                        {"I8", at::kChar},
                                        {"U64", at::kUInt64},
                                        {"U32", at::kUInt32},
                                        {"U16", at::kUInt16},
                                        {"U8", at::kByte},
                                        {"BOOL", at::kBool}}};

std::vector<std::int64_t> sizes_in(const Json& entry, const char* key) {
  const auto is_size = [](const Json& value) {
    return value.is_number_unsigned() && value.get<std::uint64_t>() <= INT64_MAX;
  };
  const Json list = entry.value(key, Json());
  if (!list.is_array() || list.size() > most_dimensions || !std::ranges::all_of(list, is_size))
    throw Error("has no valid {}", key);
  return list.get<std::vector<std::int64_t>>();
}

// `unclaimed` keeps tensors that overlap from taking more memory than the file has bytes.
at::Tensor decode_tensor(const Json& entry, std::string_view data, std::size_t& unclaimed) {
  const Json name = entry.is_object() ? entry.value("dtype", Json()) : Json();
  const auto* dtype =
      std::ranges::find(dtypes, name.is_string() ? name.get<std::string>() : "", &Dtype::name);
  if (dtype == dtypes.end()) throw Error("has no dtype that is known");
  const auto shape = sizes_in(entry, "shape");
  const auto offsets = sizes_in(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1] || std::cmp_greater(offsets[1], data.size()))
    throw Error("lies outside the file, which may have been cut short");
  auto bytes = static_cast<std::int64_t>(at::elementSize(dtype->type));
  for (const std::int64_t size : shape) {
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(size, 1), &bytes))
      throw Error("has an impossible shape");
  }
  if (std::ranges::count(shape, 0) > 0) bytes = 0;
  if (bytes != offsets[1] - offsets[0]) throw Error("does not have the bytes that its shape needs");
  if (std::cmp_greater(bytes, unclaimed)) throw Error("overlaps another");
  unclaimed -= bytes;
  at::Tensor tensor = at::empty(shape, dtype->type);
  std::ranges::copy(data.substr(offsets[0], bytes), static_cast<char*>(tensor.data_ptr()));
  return tensor;
}

}  // namespace

std::string encode_safetensors(const State& state) {
  std::vector<std::pair<std::string, at::Tensor>> tensors(state.begin(), state.end());
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined() || tensor.layout() != at::kStrided || name == "__metadata__" ||
        std::ranges::count(dtypes, tensor.scalar_type(), &Dtype::type) == 0) {
      throw Error("safetensors cannot hold \"{}\", of type {}", name, tensor.toString());
    }
  }
  // The widest first, so that all are aligned for readers that map the file.
  std::ranges::stable_sort(tensors, std::greater(),
                           [](const auto& entry) { return entry.second.element_size(); });
  Json header = {{"__metadata__", {{"format", "pt"}}}};
  std::size_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    header[name] = {{"dtype", std::ranges::find(dtypes, tensor.scalar_type(), &Dtype::type)->name},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {end, end + tensor.nbytes()}}};
    end += tensor.nbytes();
  }
  std::string text = dump_json(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{text.size()});
  std::string bytes(length.begin(), length.end());
  bytes.reserve(bytes.size() + text.size() + end);
  bytes += text;
  for (const auto& [name, tensor] : tensors) {
    const at::Tensor plain = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous();
    bytes.append(static_cast<const char*>(plain.const_data_ptr()), plain.nbytes());
  }
  return bytes;
}

State decode_safetensors(std::string_view bytes, const std::string& subject) {
  const auto refusal = [&](const std::string& reason) {
    return Error("{} is not a whole safetensors file: {}", subject, reason);
  };
  std::uint64_t length = 0;
  if (bytes.size() < sizeof length) throw refusal("it is too short");
  std::memcpy(&length, bytes.data(), sizeof length);
  bytes.remove_prefix(sizeof length);
  if (length > std::min<std::uint64_t>(bytes.size(), largest_header))
    throw refusal("its header has an impossible length");
  const Json header = parse_json(bytes.substr(0, length));
  if (!header.is_object()) throw refusal("its header is not a JSON object");
  bytes.remove_prefix(length);
  State state;
  std::size_t unclaimed = bytes.size();
  for (const auto& [name, entry] : header.items()) {
    try {
      if (name != "__metadata__") state[name] = decode_tensor(entry, bytes, unclaimed);
    } catch (const Error& error) {
      throw refusal(fmt::format("\"{}\" {}", printable(name), error.what()));
    }
  }
  if (unclaimed > 0) throw refusal(fmt::format("{} bytes belong to no tensor", unclaimed));
  return state;
}

void save_safetensors(const State& state, const Path& file) {
  replace_file(file, encode_safetensors(state), Durability::on_disk);
}

State load_safetensors(const Path& file) {
  const auto bytes = read_whole_file(file);
  if (!bytes) throw_errno("read " + file.string(), ENOENT);
  return decode_safetensors(*bytes, file.string());
}

}  // namespace inspan

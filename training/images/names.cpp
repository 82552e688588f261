#include "images/names.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include <fmt/format.h>

#include "base/terminal_text.h"
#include "base/text.h"

namespace inspan {
namespace {

std::string mapped_by(utf8proc_uint8_t* (*map)(const utf8proc_uint8_t*), const std::string& text) {
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> mapped(
      map(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), std::free);
  return mapped ? reinterpret_cast<const char*>(mapped.get()) : as_utf8(text);
}

}  // namespace

bool is_litter(std::string_view name) {
  constexpr std::array litter{"__macosx",     "__pycache__", "thumbs.db",
                              "ehthumbs.db",  "desktop.ini", "@eadir",
                              "$recycle.bin", "lost+found",  "icon\r"};
  // WSL shows a download's hidden stream as a file.
  return name.starts_with('.') || name.ends_with("Zone.Identifier") ||
         std::ranges::count(litter, lowercase(name)) > 0;
}

bool is_named_as_image(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return dot != std::string_view::npos &&
         is_one_of(lowercase(name.substr(dot + 1)), "jpg jpeg png webp bmp tif tiff");
}

std::string as_utf8(const std::string& name) {
  if (is_utf8(name)) return name;
  std::string encoded;
  for (const unsigned char byte : name)
    encoded += byte < 128 ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  return encoded;
}

std::string class_name(const std::string& folder) {
  return mapped_by(utf8proc_NFC, folder);
}

std::string fold_case(const std::string& text) {
  return mapped_by(utf8proc_NFKC_Casefold, text);
}

}  // namespace inspan

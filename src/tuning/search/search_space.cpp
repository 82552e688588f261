#include "tuning/search/search_space.h"

#include "tuning/search/declared_space.h"
#include "tuning/search/open_space.h"

namespace inspan {

std::unique_ptr<SearchSpace> make_search_space(Space declared) {
  if (declared.empty()) return std::make_unique<OpenSpace>();
  return std::make_unique<DeclaredSpace>(std::move(declared));
}

}  // namespace inspan

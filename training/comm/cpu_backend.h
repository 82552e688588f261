#pragma once

#include <memory>
#include <optional>

#include "comm/group.h"
#include "transport/transport.h"

namespace inspan {

// Absent for a dtype that cannot be reduced.
std::optional<Element> element_of(c10::ScalarType dtype);

// A transport as the c10d::Backend that World and c10d::Reducer call, for contiguous CPU tensors.
Link link_over(std::unique_ptr<Transport> transport, int rank, int size);

}  // namespace inspan

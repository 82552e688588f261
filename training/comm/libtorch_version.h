#pragma once

namespace inspan {

// Throws if the LibTorch that is loaded is another release than the one that was built against,
// whose classes may be laid out differently. The error's exit status is the dynamic loader's.
void check_libtorch();

}  // namespace inspan

#pragma once

#include <string>

#include "jobs/job/protocol.h"

namespace inspan {

// Why a job that did not succeed ended. Only a limit's reason has more than one line.
std::string describe(const JobResult& result, const Rendezvous& rendezvous);

// That, with the victims and the remedy, for the end of `inspan run`.
std::string summarise(const JobResult& result, const Rendezvous& rendezvous,
                      const Command& command);

}  // namespace inspan

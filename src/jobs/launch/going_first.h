#pragma once

#include <functional>
#include <span>

#include "jobs/job/job_record.h"
#include "jobs/launch/job_control.h"
#include "machine/lease/ticket.h"

// `inspan first` leaves a rank in a job's folder and sends SIGURG. The launcher moves its place,
// and removes the file to say so.
namespace inspan {

// Moves jobs ahead of the user's others, in the order given. Throws before it moves any if one does
// not wait for devices, and later if one does not answer.
void move_to_front(std::span<const JobRecord> jobs, const LeaseFolder& folder);

// The launcher's side. Call it after `control.dispatch`.
void answer_call(JobControl& control, const Path& job_folder,
                 const std::function<void(Rank)>& move_to);

}  // namespace inspan

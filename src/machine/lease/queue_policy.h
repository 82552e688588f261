#pragma once

#include <functional>
#include <span>
#include <vector>

#include "machine/lease/device_state.h"
#include "machine/lease/ticket.h"

namespace inspan {

using Distance = std::function<int(const Device&, const Device&)>;

bool has_memory_for(const DeviceState& state, const Demand& demand);
// Leaving the queue aside.
bool can_take(const DeviceState& state, const Ticket& ticket);

// For each device, the waiter that it is kept for, or null.
//
// First come, first served, without idling the machine: a waiter may be passed while it is blocked
// by an outside process, or by a job that was already running when it joined. After that, only
// those who passed it are in its way, and freed devices are kept for it. A device that is
// shared might never come free by itself, so it takes no later sharer while a waiter needs it
// whole.
std::vector<const Ticket*> reservations(std::span<const DeviceState> states,
                                        std::span<const Ticket> queue);

// The devices that `ticket` may take now, behind the waiters `ahead`; empty unless it can have all
// that it asks for. It prefers idle devices, then one model, then the closest links. A share
// goes to the fullest device that has room for it, so that whole ones stay free.
std::vector<Device> place(std::span<const DeviceState> states, std::span<const Ticket> ahead,
                          const Ticket& ticket, const Distance& distance);

}  // namespace inspan

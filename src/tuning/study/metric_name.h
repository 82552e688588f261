#pragma once

#include <string>
#include <string_view>

#include "tuning/study/trial.h"

// What the words in a metric's name say. All but the first three take normalised text.
namespace inspan {

// Lower case, with "_" between words: "Val Loss", "val/loss" and "val-loss" are all "val_loss".
std::string normalise_name(std::string_view name);

// That of exactly this name, or else of one that is the same once normalised.
std::optional<double> value_named(const MetricValues& values, std::string_view name);

// Bars, table borders, arrows and emoji become spaces; other non-ASCII text makes words.
std::string without_symbols(std::string_view text);

// "train", "val", "test" and the like.
bool is_split(std::string_view word);
bool is_training_split(std::string_view word);
// "best", "min" and the like.
bool is_record(std::string_view word);
// "avg", "running" and the like.
bool is_aggregate(std::string_view word);
// "epoch", "step" and the like.
bool is_position(std::string_view word);

bool names_a_split(std::string_view name);
bool names_held_out_data(std::string_view name);
// What is measured, whatever the data: "loss" for "val_avg_loss" and for "loss_train".
std::string quantity_of(std::string_view name);

}  // namespace inspan

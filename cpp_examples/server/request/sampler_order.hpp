// llama.cpp's `samplers`: which of them run, and in what order.
#pragma once

#include "json.hpp"

#include <logitkit.h>

// Switches off in `params` what the field leaves out, and returns the order of the rest.
std::vector<lgk_stage> read_sampler_order(const Field &field, lgk_sampler_params &params);

// logitkit for C++17: owning handles, and exceptions in place of statuses.
// SPDX-License-Identifier: MIT OR Apache-2.0. logitkit.h documents each call and thread rule.
#ifndef LOGITKIT_HPP
#define LOGITKIT_HPP

#include "logitkit/draft.hpp"
#include "logitkit/edits.hpp"
#include "logitkit/logprobs.hpp"
#include "logitkit/probs.hpp"
#include "logitkit/sampler.hpp"
#include "logitkit/sequence.hpp"
#include "logitkit/trie.hpp"
#include "logitkit/vocab.hpp"

#endif

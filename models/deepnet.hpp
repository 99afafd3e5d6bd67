#pragma once

// The autograd, the ops and the Transformer. Include the headers of layers/, training/, measure/ and files/
// as you need them. What is in a `detail` namespace, or in no installed header, may change in any release.

#include "engine/checkpoint.hpp"
#include "engine/error.hpp"
#include "engine/gradient_check.hpp"
#include "engine/graphviz.hpp"
#include "engine/parameters.hpp"
#include "engine/products.hpp"
#include "engine/random.hpp"
#include "engine/tape.hpp"
#include "engine/tensor.hpp"
#include "engine/threads.hpp"
#include "models/batch.hpp"
#include "models/config.hpp"
#include "models/pass.hpp"
#include "models/scheme.hpp"
#include "models/search.hpp"
#include "models/transformer.hpp"
#include "ops/elementary.hpp"
#include "ops/fused.hpp"
#include "ops/gradients.hpp"
#include "ops/optimizer.hpp"

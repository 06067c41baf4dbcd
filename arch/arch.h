/* All that another CPU would do differently. The rest of the source includes only this. */
#pragma once

#include "arch/x86_64/abi.h"
#include "arch/x86_64/branches.h"
#include "arch/x86_64/context.h"
#include "arch/x86_64/dotnet.h"
#include "arch/x86_64/flow.h"
#include "arch/x86_64/frames.h"
#include "arch/x86_64/instructions.h"
#include "arch/x86_64/integers.h"
#include "arch/x86_64/kernel.h"
#include "arch/x86_64/own_stack.h"
#include "arch/x86_64/probing.h"
#include "arch/x86_64/sigframe.h"

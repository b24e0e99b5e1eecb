/*
 * chain.h
 *	  Our place among the hooks that other extensions have on utility statements.
 */
#ifndef UPKEEP_CHAIN_H
#define UPKEEP_CHAIN_H

#include "tcop/utility.h"

/* The arguments of the hook. */
typedef struct UtilityCall
{
	PlannedStmt *planned;
	const char *text;
	bool read_only_tree;
	ProcessUtilityContext context;
	ParamListInfo parameters;
	QueryEnvironment *environment;
	DestReceiver *destination;
	QueryCompletion *completion;
} UtilityCall;

/* What a statement meets after us, on its way to the server. */
typedef enum Below
{
	BELOW_NOTHING,
	BELOW_OBSERVERS, /* only hooks that are known to record a statement, and to leave it alone */
	BELOW_UNKNOWN
} Below;

extern void chain_join(ProcessUtility_hook_type hook);
extern Below chain_below(void);
extern void chain_pass_on(const UtilityCall *call);

/* Call this once all of this library's hooks are in the chain. */
extern void chain_joined(void);

/* Does another library have a hook, above us or below? */
extern bool chain_is_shared(void);

#endif

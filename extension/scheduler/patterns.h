/*
 * patterns.h
 *	  Lists of table name patterns, such as 'orders, shop.*, sales.public."Big"*'.
 */
#ifndef UPKEEP_SCHEDULER_PATTERNS_H
#define UPKEEP_SCHEDULER_PATTERNS_H

extern bool patterns_are_valid(const char *list);
extern bool patterns_are_empty(const char *list);
extern bool patterns_match(const char *list, const char *database, const char *schema,
						   const char *table);

#endif

/*
 * statement.h
 *	  Takes over the VACUUM statement.
 */
#ifndef UPKEEP_STATEMENT_H
#define UPKEEP_STATEMENT_H

extern void statement_install_hook(void);

#endif

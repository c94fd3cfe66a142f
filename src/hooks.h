/*
 * hooks.h
 *		Every hook of PostgreSQL's that we take, and the order of features within each.
 */
#ifndef STRIDE_HOOKS_H
#define STRIDE_HOOKS_H

extern void stride_install_hooks(void);

#endif

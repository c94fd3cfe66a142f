/*
 * control_group.h
 *		Chooses the connections that run stock code, for others to be compared with.
 */
#ifndef STRIDE_TRACKING_CONTROL_GROUP_H
#define STRIDE_TRACKING_CONTROL_GROUP_H

extern Size stride_control_group_shmem_size(void);
extern void stride_control_group_shmem_init(void *memory, bool found);

/*
 * For each commit. A connection's first is that of its start, when it has the settings of its role
 * and its database, and has run no statement. The others do nothing.
 */
extern void stride_choose_group(void);

#endif

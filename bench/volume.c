/*
 * volume.c
 *	  A file in memory, served through FUSE as slowly as a cloud volume would be.
 *
 * Usage: volume MOUNT_POINT CONTROL_FILE BYTES
 *
 * Requests are admitted in order at the capped rate, and each is answered a
 * fixed latency after its admission, so any number may be in flight.  It ends
 * when the mount point is unmounted.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define MAX_REQUEST_BYTES (1024 * 1024)
#define MAX_BACKGROUND 4096
#define QUEUE_SIZE (2 * MAX_BACKGROUND)

/* Shared with volume.py, which changes the limits at any time. */
typedef struct Control
{
	double latency;
	double seconds_per_operation;
	double seconds_per_byte;
	double operations;
	double bytes;
} Control;

typedef struct Pending
{
	double due;
	uint32_t opcode;
	uint32_t length;
	uint64_t unique;
	uint64_t offset;
} Pending;

static int device;
static volatile Control *control;
static char *contents;
static uint64_t size;
static Pending queue[QUEUE_SIZE];
static uint64_t admitted;
static uint64_t answered;
static double free_at;

static double
now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static void
reply(uint64_t unique, int error, void *body, size_t length)
{
	struct fuse_out_header header = {sizeof(header) + length, -error, unique};
	struct iovec parts[] = {{&header, sizeof(header)}, {body, length}};

	if (writev(device, parts, 2) < 0 && errno != ENOENT)
		err(1, "reply");
}

static void
admit(const struct fuse_in_header *header, uint64_t offset, uint32_t length)
{
	double transfer = length * control->seconds_per_byte;
	double start = now();

	if (admitted - answered == QUEUE_SIZE || offset + length > size)
		errx(1, "a request is out of bounds");
	if (start < free_at)
		start = free_at;
	free_at = start + (transfer > control->seconds_per_operation ? transfer :
																   control->seconds_per_operation);
	queue[admitted++ % QUEUE_SIZE] =
		(Pending){start + control->latency, header->opcode, length, header->unique, offset};
	control->operations += 1;
	control->bytes += length;
}

static void
answer(const Pending *pending)
{
	struct fuse_write_out written = {.size = pending->length};

	if (pending->opcode == FUSE_WRITE)
		reply(pending->unique, 0, &written, sizeof(written));
	else
		reply(pending->unique, 0, contents + pending->offset, pending->length);
}

static void
handle(const struct fuse_in_header *header)
{
	const struct fuse_read_in *reading = (const void *) (header + 1);
	const struct fuse_write_in *writing = (const void *) (header + 1);
	struct fuse_init_out greeting = {.major = FUSE_KERNEL_VERSION,
									 .minor = FUSE_KERNEL_MINOR_VERSION,
									 .flags = FUSE_ASYNC_READ | FUSE_ASYNC_DIO | FUSE_BIG_WRITES |
											  FUSE_MAX_PAGES,
									 .max_background = MAX_BACKGROUND,
									 .congestion_threshold = MAX_BACKGROUND,
									 .max_write = MAX_REQUEST_BYTES,
									 .max_pages = MAX_REQUEST_BYTES / 4096};
	struct fuse_attr_out attributes = {
		.attr_valid = 86400,
		.attr = {.ino = FUSE_ROOT_ID, .size = size, .mode = S_IFREG | 0600, .nlink = 1}};
	struct fuse_open_out opened = {0};

	switch (header->opcode)
	{
		case FUSE_INIT:
			reply(header->unique, 0, &greeting, sizeof(greeting));
			break;
		case FUSE_GETATTR:
		case FUSE_SETATTR:
			reply(header->unique, 0, &attributes, sizeof(attributes));
			break;
		case FUSE_OPEN:
			reply(header->unique, 0, &opened, sizeof(opened));
			break;
		case FUSE_READ:
			admit(header, reading->offset, reading->size);
			break;
		case FUSE_WRITE:
			admit(header, writing->offset, writing->size);
			memcpy(contents + writing->offset, writing + 1, writing->size);
			break;
		case FUSE_FORGET:
		case FUSE_INTERRUPT:
			break;
		default:
			/* That includes fsync: such a volume has no write cache to flush. */
			reply(header->unique, ENOSYS, NULL, 0);
	}
}

/* False once the file has been unmounted. */
static bool
serve(void)
{
	static uint64_t request[(MAX_REQUEST_BYTES + 8192) / sizeof(uint64_t)];
	struct pollfd watched = {.fd = device, .events = POLLIN};
	double wait = 0.5;

	while (answered < admitted && (wait = queue[answered % QUEUE_SIZE].due - now()) <= 0)
		answer(&queue[answered++ % QUEUE_SIZE]);

	if (read(device, request, sizeof(request)) > 0)
		handle((const struct fuse_in_header *) request);
	else if (errno == EAGAIN)
		ppoll(&watched, 1, &(struct timespec){0, wait > 0 && wait < 0.5 ? wait * 1e9 : 5e8}, NULL);
	else if (errno != EINTR && errno != ENOENT)
		return false;
	return true;
}

int
main(int argc, char **argv)
{
	char options[128];

	if (argc != 4)
		errx(1, "usage: volume MOUNT_POINT CONTROL_FILE BYTES");
	size = strtoull(argv[3], NULL, 10);
	contents = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
					-1, 0);
	control = mmap(NULL, sizeof(Control), PROT_READ | PROT_WRITE, MAP_SHARED,
				   open(argv[2], O_RDWR), /* NOLINT: mmap reports a failure of open */
				   0);
	device = open("/dev/fuse", O_RDWR | O_NONBLOCK);
	if (contents == MAP_FAILED || control == MAP_FAILED || device < 0)
		err(1, "start");

	snprintf(options, sizeof(options), "fd=%d,rootmode=100000,user_id=0,group_id=0", device);
	if (mount("volume", argv[1], "fuse", MS_NOSUID | MS_NODEV, options) != 0)
		err(1, "mount");
	prctl(PR_SET_TIMERSLACK, 1);
	puts("mounted");
	fflush(stdout);

	while (serve())
		continue;
	return 0;
}

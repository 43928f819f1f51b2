/* Image files, known by their content and not by their name. Every message starts with the path. */
#ifndef ETUDE_IMAGES_IMAGE_FILE_H
#define ETUDE_IMAGES_IMAGE_FILE_H

#include "images/header.h"

/** Puts "PATH: " before the message of a failure, and returns the status. */
etude_status etude_blame_file(etude_error *error, const char *path, etude_status status);

/** Reads the file into the scratch, and its header. */
etude_status etude_load_image_file(etude_scratch *scratch, const char *path,
                                   etude_encoded_image *out);

/** Reads only the two ends of a file whose ends are in order, unless `thorough`. Sets *is_other
 *  if the file could be read and is no image of any format. */
etude_status etude_check_image_file(etude_scratch *scratch, const char *path, bool thorough,
                                    bool *is_other);

#endif

/* Random interleaved views with holes, written and read in every way, against a plain model of the file. */
#include "files.h"

enum { ROUNDS = 60, LONGEST_TILE = 3000, CELLS = 400000, NOBODY = -1, OLD = -7 };

static uint64_t seed = 1;
static int owners[LONGEST_TILE], memory[2 * CELLS], model[CELLS], found[CELLS];

/* Deals the cells of a tile to ranks, or to nobody, in runs. Returns our share as a filetype. */
static MPI_Datatype deal(int tile) {
    static int cells[LONGEST_TILE];
    int count = 0, has_holes = draw(&seed, 2), longest = draw(&seed, 2) ? 2 : 40;
    MPI_Datatype share, filetype;
    for (int at = 0; at < tile;)
        for (int owner = draw(&seed, size + has_holes) - has_holes, run = 1 + draw(&seed, longest); run-- && at < tile;) {
            if (owner == rank) cells[count++] = at;
            owners[at++] = owner;
        }
    MPI_Type_create_indexed_block(count, 1, cells, MPI_INT, &share);
    MPI_Type_create_resized(share, 0, tile * sizeof(int), &filetype);
    MPI_Type_commit(&filetype);
    MPI_Type_free(&share);
    return filetype;
}

static MPI_Info random_hints(int cells) {
    MPI_Info info;
    char text[16];
    MPI_Info_create(&info);
    sprintf(text, "%d", cells / 8 + 1 + draw(&seed, 2 * cells));
    MPI_Info_set(info, "cb_buffer_size", text);
    sprintf(text, "%d", 1 + draw(&seed, size));
    MPI_Info_set(info, "cb_nodes", text);
    return info;
}

static int transfer(MPI_File file, int writes, int count, MPI_Datatype type, int spacing) {
    MPI_Request halves[2];
    MPI_Status statuses[2];
    int half = count / 2, *second = memory + half * spacing;
    switch (draw(&seed, 3)) {
    case 0:
        if (writes) MPI_File_write_at(file, 0, memory, count, type, statuses);
        else MPI_File_read_at(file, 0, memory, count, type, statuses);
        return count_of(statuses, MPI_INT);
    case 1:
        if (writes) MPI_File_write_at_all(file, 0, memory, count, type, statuses);
        else MPI_File_read_at_all(file, 0, memory, count, type, statuses);
        return count_of(statuses, MPI_INT);
    default:
        if (writes) MPI_File_iwrite_at_all(file, 0, memory, half, type, &halves[0]);
        else MPI_File_iread_at_all(file, 0, memory, half, type, &halves[0]);
        if (writes) MPI_File_iwrite_at_all(file, half, second, count - half, type, &halves[1]);
        else MPI_File_iread_at_all(file, half, second, count - half, type, &halves[1]);
        MPI_Waitall(2, halves, statuses);
        return count_of(&statuses[0], MPI_INT) + count_of(&statuses[1], MPI_INT);
    }
}

static void one_round(MPI_File file, int cells) {
    int tile = 1 + draw(&seed, draw(&seed, 2) ? 30 : LONGEST_TILE), start = draw(&seed, 9), spacing = 1 + draw(&seed, 2);
    int count = 0, kept = 0, cut = draw(&seed, cells);
    MPI_Datatype filetype = deal(tile), cell;
    MPI_Info info = random_hints(cells);
    MPI_Type_create_resized(MPI_INT, 0, spacing * sizeof(int), &cell);
    MPI_Type_commit(&cell);

    for (int at = 0; at < cells; at++) {
        int owner = at < start ? NOBODY : owners[(at - start) % tile];
        found[at] = OLD, model[at] = owner == NOBODY ? OLD : at;
        if (owner == rank) memory[count++ * spacing] = at, kept += at < cut;
    }
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write(file, found, rank == 0 ? cells : 0, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, start * sizeof(int), MPI_INT, filetype, "native", info);
    CHECK_EQUAL(transfer(file, 1, count, cell, spacing), count);
    CHECK_EQUAL(read_plainly("interleaved", found, cells * sizeof(int)), cells * sizeof(int));
    CHECK(!memcmp(found, model, cells * sizeof(int)));

    /* The read meets the end of the file. */
    MPI_File_set_size(file, cut * sizeof(int));
    for (int i = 0; i < count; i++) found[i] = memory[i * spacing], memory[i * spacing] = OLD;
    CHECK_EQUAL(transfer(file, 0, count, cell, spacing), kept);
    for (int i = 0; i < count; i++) CHECK_EQUAL(memory[i * spacing], i < kept ? found[i] : OLD);
    MPI_Type_free(&filetype), MPI_Type_free(&cell), MPI_Info_free(&info);
}

int main(int argc, char **argv) {
    begin_in(argv[argc - 1], MPI_THREAD_SINGLE);
    MPI_File file = scratch_file("interleaved");
    for (int round = 0; round < ROUNDS; round++) one_round(file, 10 + draw(&seed, round % 20 ? 5000 : CELLS - 10));
    MPI_File_close(&file);
    return MPI_Finalize();
}

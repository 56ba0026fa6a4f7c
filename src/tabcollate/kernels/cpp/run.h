// One batch on its way through a program. Nothing here touches a Python object.
#pragma once

#include "program.h"
#include "read_text.h"
#include "shaping.h"
#include "team.h"

namespace tabcollate {

class Run {
 public:
  Slice<Column> columns;  // by read
  Slice<Rows> sources;
  std::vector<Job> keys;
  std::deque<Job> exports;  // of the sources whose keys are left to Python

  Run(const Program& program, Arena& arena)
      : columns(Slice<Column>::with_room(arena, int64_t(program.reads.size()))),
        sources(Slice<Rows>::with_room(arena, int64_t(program.sources.size()))),
        keys(program.keys.size()),
        program_(program) {
    for (const Source& source : program.sources)
      (new (&sources[sources.size++]) Rows)->source = &source;
  }

  // About the nanoseconds that the sources will take.
  int64_t cost() const {
    int64_t total = 0;
    for (const Source& source : program_.sources) {
      const bool is_copied =
          source.decoder && source.decoder->gives_floats() && source.finish.steps.empty();
      for (const Span& span : columns[int64_t(source.read)])
        total += cost_of(*span.array, span.count, is_copied);
    }
    return total;
  }

  void execute(Team& team) {
    open_text(team);
    team.for_each(sources.size, [&](int64_t index, Arena& arena) {
      Rows& rows = sources[index];
      rows.is_read = Shaper(arena, rows).shape(columns[int64_t(rows.source->read)]);
    });
    Slice<Job*> jobs = Slice<Job*>::with_room(team.arena(), int64_t(keys.size()));
    for (size_t i = 0; i < keys.size(); ++i) {
      if (prepare(keys[i], program_.keys[i], team.arena())) jobs.push(&keys[i]);
      else keys[i].is_left = true;
    }
    lay_out(jobs, team);
    export_sources(team);
  }

  bool are_aligned(const std::vector<int64_t>& pair) const {
    const Rows &one = sources[pair[0]], &other = sources[pair[1]];
    return one.is_read && other.is_read && one.lengths && other.lengths &&
           std::equal(one.lengths, one.lengths + one.count, other.lengths,
                      other.lengths + other.count);
  }

 private:
  static constexpr int64_t kPieceBytes = 1 << 16, kPartValues = 1 << 15;

  const Program& program_;

  static int64_t cost_of(const Array& array, int64_t count, bool is_copied = false) {
    if (array.kind == Array::kLists)
      return 5 * count + cost_of(*array.items, array.items->length - array.items->first, is_copied);
    if (array.kind != Array::kTexts || !count) return is_copied ? count / 3 : count;
    const int64_t sample = std::min<int64_t>(count, 8);
    return count * (8 + array.text_bytes(array.first, sample) / sample);
  }

  struct Piece {
    int64_t read;
    Span cells;
    const Array* opened;
  };

  // Text is opened in pieces, which then are the column's chunks.
  void open_text(Team& team) {
    std::vector<Piece> pieces;
    for (int64_t read = 0; read < columns.size; ++read) {
      for (const Span& span : columns[read]) {
        if (span.array->kind != Array::kTexts ||
            !program_.reads[size_t(read)]->decoder.opens_text())
          break;
        const int64_t step = span.count / (cost_of(*span.array, span.count) / kPieceBytes + 1) + 1;
        for (int64_t done = 0; done < span.count; done += step) {
          pieces.push_back({read,
                            {span.array, span.first + done, std::min(step, span.count - done), 0},
                            nullptr});
        }
      }
    }
    const auto open = [&](Piece& piece, int rank, Arena& arena) {
      piece.opened =
          TextReader(arena, program_.reads[size_t(piece.read)]->decoder, piece.cells).read(rank);
    };
    team.for_each(int64_t(pieces.size()),
                  [&](int64_t i, Arena& arena) { open(pieces[size_t(i)], 0, arena); });
    for (auto first = pieces.begin(), stop = first; first != pieces.end(); first = stop) {
      int rank = 0;
      for (; stop != pieces.end() && stop->read == first->read; ++stop) {
        rank = stop->opened && rank >= 0 ? std::max(rank, stop->opened->rank()) : -1;
      }
      Column& column = columns[first->read] = Column::with_room(team.arena(), stop - first);
      for (auto piece = first; piece != stop && rank >= 0; ++piece) {
        if (piece->opened->rank() < rank) open(*piece, rank, team.arena());
        if (piece->opened) append(column, piece->opened, 0, piece->cells.count);
        else column = {}, rank = -1;
      }
    }
  }

  bool prepare(Job& job, const Key& key, Arena& arena) const {
    job.sources = Slice<const Rows*>::with_room(arena, int64_t(key.sources.size()));
    for (const int64_t index : key.sources) job.sources.push(&sources[index]);
    if (!(job.layout = key.layout.get())) return false;
    job.rows = job.first().count;
    return std::all_of(job.sources.begin(), job.sources.end(),
                       [&](const Rows* rows) { return rows->is_read && rows->count == job.rows; });
  }

  struct Part {
    Job* job;
    int64_t row, stop;
  };

  static void lay_out(const Slice<Job*>& jobs, Team& team) {
    if (team.size() == 1) {  // then an output is written while its plan is still in the cache
      for (Job* job : jobs) {
        job->is_left = !job->layout->allocate(*job, team.arena()) ||
                       !job->layout->fill(*job, 0, job->rows, team.arena());
      }
      return;
    }
    std::vector<Part> parts;
    for (Job* job : jobs) {
      if ((job->is_left = !job->layout->allocate(*job, team.arena()))) continue;
      const int64_t count = std::clamp<int64_t>(job->size / kPartValues, 1, 4 * team.size());
      const int64_t step = (job->rows + count - 1) / count;
      for (int64_t row = 0; row < job->rows; row += step)
        parts.push_back({job, row, std::min(row + step, job->rows)});
    }
    team.for_each(int64_t(parts.size()), [&](int64_t index, Arena& arena) {
      const auto [job, row, stop] = parts[size_t(index)];
      if (!job->is_left && !job->layout->fill(*job, row, stop, arena)) job->is_left = true;
    });
  }

  void export_sources(Team& team) {
    static const Export kExport;
    std::vector<Job*> jobs;
    for (Job& key : keys) {
      if (!key.is_left) continue;
      for (Output& output : key.outputs) output.reset();
      for (const Rows*& rows : key.sources) {
        rows->seen = 0;
        if (!rows->is_read) continue;
        Job& job = exports.emplace_back();
        job.layout = &kExport, job.sources = {&rows, 1}, job.rows = rows->count;
        jobs.push_back(&job);
      }
    }
    lay_out({jobs.data(), int64_t(jobs.size())}, team);
  }
};

}  // namespace tabcollate

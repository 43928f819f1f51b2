---@meta
---The bindings in lua/bindings/corpus.c.

---@class etude.native
local native = {}

---Closing it discards what was not committed. See engine/corpus/token_writer.h.
---@class etude.TokenWriter
local TokenWriter = {}

---@param text string
function TokenWriter:append(text) end

function TokenWriter:end_prompt() end

function TokenWriter:end_document() end

---@param text string
---@param pair? string
---@param max_length integer
---@param label number
function TokenWriter:add_labelled(text, pair, max_length, label) end

---@param notes string
function TokenWriter:commit(notes) end

---How a token file is cut into rows. See engine/corpus/rows.h.
---@class etude.RowPlan
---@field task "next_token"|"masked"|"classification"|"regression"
---@field length integer
---@field pack? boolean
---@field first integer From 0.
---@field count integer
---@field scatter? integer The key of the order in which documents are counted.
---@field mask_probability? number
---@field group_by_length? boolean
---@field classes? integer[] The class, from 0, of each label in the file.

---@class etude.TokenFile
local TokenFile = {}

---@return { tokens: integer, documents: integer, contents_hash: integer, notes: string }
function TokenFile:facts() end

---@param position integer Of a token, from 0.
---@return integer start Of its document.
---@return integer next_start
function TokenFile:document_round(position) end

---@param tokenizer etude.Tokenizer
---@param plan etude.RowPlan
---@return etude.Source
function TokenFile:rows(tokenizer, plan) end

---@param path string
---@param tokenizer etude.Tokenizer
---@param literal? boolean Reads special tokens as text.
---@param end_id? integer Follows each appended document.
---@return etude.TokenWriter
function native.open_token_writer(path, tokenizer, literal, end_id) end

---@param path string
---@return etude.TokenFile? file Nothing if it is damaged or of another version.
function native.open_token_file(path) end

---@param source etude.Source
---@return integer cut The rows that lose the end of their document.
---@return integer without_target Those that are all prompt.
function native.count_cut_rows(source) end

---Moves the cursor past one batch.
---@param source etude.Source
---@param cursor etude.Cursor
---@return integer? length What that batch's rows can be cut to.
function native.next_batch_length(source, cursor) end

---@param longest integer
---@param most integer
---@return integer
function native.padded_length(longest, most) end

---@param path string
---@return integer
function native.hash_file(path) end

---@param text string
---@return integer
function native.hash_text(text) end

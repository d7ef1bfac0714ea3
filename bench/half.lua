-- For wrk: a connection confirms a message whose reserve was answered, or else reserves another.
-- Arguments: the API's token, and the body of a reserve.
local reserved, reserve_tail, confirm_tail = {}, nil, nil

function init(arguments)
   local head = " HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer " .. arguments[1] .. "\r\nContent-Length: "
   reserve_tail = head .. #arguments[2] .. "\r\n\r\n" .. arguments[2]
   confirm_tail = "/confirm" .. head .. "0\r\n\r\n"
   math.randomseed(os.time())
end

local function random_word()
   return math.random(0, 2 ^ 31 - 1)
end

function request()
   local id = table.remove(reserved)
   if id then
      return "POST /v1/half/" .. id .. confirm_tail
   end
   return string.format("PUT /v1/half/%08x%08x%08x%08x", random_word(), random_word(), random_word(), random_word())
      .. reserve_tail
end

function response(status, _, body)
   if status == 201 then
      table.insert(reserved, body:match('"id":"(%x+)"'))
   end
end

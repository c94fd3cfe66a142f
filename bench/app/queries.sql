-- One query per block. "params" is a query whose rows are the values of $1..$n. "write" blocks are rolled back.
-- "about" is what the tables, the chart and the demo call it.
-- NAME__rw is a hand rewrite of NAME that uses the same indexes. It shows what a plan could do. Those that
-- app.py lists in REWRITTEN run on stock as rivals, with NAME's values, and must return NAME's rows.
-- Names that begin with ev_ run on events.sql, the others on saas.sql.

-- name: get_by_pk
-- about: One issue by its id
-- source: django
-- params: SELECT u(4,floor(random()*600000)::int) FROM generate_series(1, 2000) g
SELECT "issue"."id", "issue"."tenant_id", "issue"."project_id", "issue"."author_id", "issue"."status", "issue"."priority", "issue"."title", "issue"."created_at", "issue"."deleted_at" FROM "issue" WHERE "issue"."id" = $1 LIMIT 21;

-- name: select_related
-- about: One issue with its tenant, project and author
-- source: django
-- params: SELECT u(4,floor(random()*600000)::int) FROM generate_series(1, 2000) g
SELECT "issue"."id", "issue"."tenant_id", "issue"."project_id", "issue"."author_id", "issue"."status", "issue"."priority", "issue"."title", "issue"."created_at", "issue"."deleted_at", "tenant"."id", "tenant"."slug", "tenant"."plan", "project"."id", "project"."tenant_id", "project"."name", "app_user"."id", "app_user"."tenant_id", "app_user"."email", "app_user"."username", "app_user"."is_active", "app_user"."date_joined" FROM "issue" INNER JOIN "tenant" ON ("issue"."tenant_id" = "tenant"."id") INNER JOIN "project" ON ("issue"."project_id" = "project"."id") INNER JOIN "app_user" ON ("issue"."author_id" = "app_user"."id") WHERE "issue"."id" = $1 LIMIT 21;

-- name: login_citext
-- about: Signing in: a user by e-mail address, in any case
-- source: django
-- params: SELECT left(md5(floor(random()*100000)::int::text),10)||'@example.com' FROM generate_series(1, 2000) g
SELECT "app_user"."id", "app_user"."tenant_id", "app_user"."email", "app_user"."username", "app_user"."is_active", "app_user"."date_joined" FROM "app_user" WHERE "app_user"."email" = $1 LIMIT 21;

-- name: prefix_like
-- about: Autocomplete: ten user names that start alike
-- source: django
-- params: SELECT left(md5(g::text),3)||'%' FROM generate_series(1, 2000) g
SELECT "app_user"."id", "app_user"."tenant_id", "app_user"."email", "app_user"."username", "app_user"."is_active", "app_user"."date_joined" FROM "app_user" WHERE "app_user"."username"::text LIKE $1 ORDER BY "app_user"."username" ASC LIMIT 10;

-- name: list_page
-- about: The first page of a project's issues, with their authors
-- source: django
-- params: SELECT u(3,floor(random()*2000)::int) FROM generate_series(1, 2000) g
SELECT "issue"."id", "issue"."tenant_id", "issue"."project_id", "issue"."author_id", "issue"."status", "issue"."priority", "issue"."title", "issue"."created_at", "issue"."deleted_at", "app_user"."id", "app_user"."tenant_id", "app_user"."email", "app_user"."username", "app_user"."is_active", "app_user"."date_joined" FROM "issue" INNER JOIN "app_user" ON ("issue"."author_id" = "app_user"."id") WHERE ("issue"."deleted_at" IS NULL AND "issue"."project_id" = $1) ORDER BY "issue"."created_at" DESC, "issue"."id" DESC LIMIT 25;

-- name: prefetch_related
-- about: The comments of 25 issues
-- source: django
-- params: SELECT u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int),u(4,floor(random()*600000)::int) FROM generate_series(1, 2000) g
SELECT "comment"."id", "comment"."issue_id", "comment"."author_id", "comment"."created_at", "comment"."body" FROM "comment" WHERE "comment"."issue_id" IN ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25);

-- name: cursor_or
-- about: The next page of a large project's issues, by a cursor
-- source: django
-- params: SELECT u(3,0), now()-(200+floor(random()*100)::int)*interval '1 day', u(4,g) FROM generate_series(1, 2000) g
SELECT "issue"."id", "issue"."tenant_id", "issue"."project_id", "issue"."author_id", "issue"."status", "issue"."priority", "issue"."title", "issue"."created_at", "issue"."deleted_at" FROM "issue" WHERE ("issue"."deleted_at" IS NULL AND ("issue"."created_at" < $2 OR ("issue"."created_at" = $2 AND "issue"."id" < $3)) AND "issue"."project_id" = $1) ORDER BY "issue"."created_at" DESC, "issue"."id" DESC LIMIT 25;

-- name: cursor_or__rw
-- source: plain SQL
-- params: SELECT u(3,0), now()-(200+floor(random()*100)::int)*interval '1 day', u(4,g) FROM generate_series(1, 2000) g
SELECT * FROM issue WHERE deleted_at IS NULL AND project_id=$1 AND (created_at,id)<($2,$3) ORDER BY created_at DESC,id DESC LIMIT 25;

-- name: deep_offset
-- about: Page 801 of a large project's issues, by OFFSET
-- source: django
-- params: SELECT u(3,0) FROM generate_series(1, 2000) g
SELECT "issue"."id", "issue"."tenant_id", "issue"."project_id", "issue"."author_id", "issue"."status", "issue"."priority", "issue"."title", "issue"."created_at", "issue"."deleted_at" FROM "issue" WHERE ("issue"."deleted_at" IS NULL AND "issue"."project_id" = $1) ORDER BY "issue"."created_at" DESC, "issue"."id" DESC LIMIT 25 OFFSET 20000;

-- name: deep_offset__rw
-- source: plain SQL
-- params: SELECT u(3,0) FROM generate_series(1, 2000) g
SELECT i.* FROM (SELECT id FROM issue WHERE deleted_at IS NULL AND project_id=$1 ORDER BY created_at DESC,id DESC LIMIT 25 OFFSET 20000) k JOIN issue i USING (id) ORDER BY created_at DESC,id DESC;

-- name: feed_in
-- about: A feed: the newest comments of 50 authors
-- source: django
-- params: SELECT u(2,(g+0)%2000),u(2,(g+37)%2000),u(2,(g+74)%2000),u(2,(g+111)%2000),u(2,(g+148)%2000),u(2,(g+185)%2000),u(2,(g+222)%2000),u(2,(g+259)%2000),u(2,(g+296)%2000),u(2,(g+333)%2000),u(2,(g+370)%2000),u(2,(g+407)%2000),u(2,(g+444)%2000),u(2,(g+481)%2000),u(2,(g+518)%2000),u(2,(g+555)%2000),u(2,(g+592)%2000),u(2,(g+629)%2000),u(2,(g+666)%2000),u(2,(g+703)%2000),u(2,(g+740)%2000),u(2,(g+777)%2000),u(2,(g+814)%2000),u(2,(g+851)%2000),u(2,(g+888)%2000),u(2,(g+925)%2000),u(2,(g+962)%2000),u(2,(g+999)%2000),u(2,(g+1036)%2000),u(2,(g+1073)%2000),u(2,(g+1110)%2000),u(2,(g+1147)%2000),u(2,(g+1184)%2000),u(2,(g+1221)%2000),u(2,(g+1258)%2000),u(2,(g+1295)%2000),u(2,(g+1332)%2000),u(2,(g+1369)%2000),u(2,(g+1406)%2000),u(2,(g+1443)%2000),u(2,(g+1480)%2000),u(2,(g+1517)%2000),u(2,(g+1554)%2000),u(2,(g+1591)%2000),u(2,(g+1628)%2000),u(2,(g+1665)%2000),u(2,(g+1702)%2000),u(2,(g+1739)%2000),u(2,(g+1776)%2000),u(2,(g+1813)%2000) FROM generate_series(1, 2000) g
SELECT "comment"."id", "comment"."issue_id", "comment"."author_id", "comment"."created_at", "comment"."body" FROM "comment" WHERE "comment"."author_id" IN ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, $32, $33, $34, $35, $36, $37, $38, $39, $40, $41, $42, $43, $44, $45, $46, $47, $48, $49, $50) ORDER BY "comment"."created_at" DESC LIMIT 20;

-- name: feed_in__rw
-- source: plain SQL
-- params: SELECT u(2,(g+0)%2000),u(2,(g+37)%2000),u(2,(g+74)%2000),u(2,(g+111)%2000),u(2,(g+148)%2000),u(2,(g+185)%2000),u(2,(g+222)%2000),u(2,(g+259)%2000),u(2,(g+296)%2000),u(2,(g+333)%2000),u(2,(g+370)%2000),u(2,(g+407)%2000),u(2,(g+444)%2000),u(2,(g+481)%2000),u(2,(g+518)%2000),u(2,(g+555)%2000),u(2,(g+592)%2000),u(2,(g+629)%2000),u(2,(g+666)%2000),u(2,(g+703)%2000),u(2,(g+740)%2000),u(2,(g+777)%2000),u(2,(g+814)%2000),u(2,(g+851)%2000),u(2,(g+888)%2000),u(2,(g+925)%2000),u(2,(g+962)%2000),u(2,(g+999)%2000),u(2,(g+1036)%2000),u(2,(g+1073)%2000),u(2,(g+1110)%2000),u(2,(g+1147)%2000),u(2,(g+1184)%2000),u(2,(g+1221)%2000),u(2,(g+1258)%2000),u(2,(g+1295)%2000),u(2,(g+1332)%2000),u(2,(g+1369)%2000),u(2,(g+1406)%2000),u(2,(g+1443)%2000),u(2,(g+1480)%2000),u(2,(g+1517)%2000),u(2,(g+1554)%2000),u(2,(g+1591)%2000),u(2,(g+1628)%2000),u(2,(g+1665)%2000),u(2,(g+1702)%2000),u(2,(g+1739)%2000),u(2,(g+1776)%2000),u(2,(g+1813)%2000) FROM generate_series(1, 2000) g
SELECT c.* FROM unnest(ARRAY[$1::uuid,$2::uuid,$3::uuid,$4::uuid,$5::uuid,$6::uuid,$7::uuid,$8::uuid,$9::uuid,$10::uuid,$11::uuid,$12::uuid,$13::uuid,$14::uuid,$15::uuid,$16::uuid,$17::uuid,$18::uuid,$19::uuid,$20::uuid,$21::uuid,$22::uuid,$23::uuid,$24::uuid,$25::uuid,$26::uuid,$27::uuid,$28::uuid,$29::uuid,$30::uuid,$31::uuid,$32::uuid,$33::uuid,$34::uuid,$35::uuid,$36::uuid,$37::uuid,$38::uuid,$39::uuid,$40::uuid,$41::uuid,$42::uuid,$43::uuid,$44::uuid,$45::uuid,$46::uuid,$47::uuid,$48::uuid,$49::uuid,$50::uuid]) a, LATERAL (SELECT * FROM comment WHERE author_id=a ORDER BY created_at DESC LIMIT 20) c ORDER BY created_at DESC LIMIT 20;

-- name: feed_join
-- about: A feed: the newest comments of those whom a user follows
-- source: django
-- params: SELECT u(2,floor(random()*2000)::int) FROM generate_series(1, 2000) g
SELECT "comment"."id", "comment"."issue_id", "comment"."author_id", "comment"."created_at", "comment"."body" FROM "comment" WHERE "comment"."author_id" IN (SELECT U0."followee_id" AS "followee" FROM "follow" U0 WHERE U0."follower_id" = $1) ORDER BY "comment"."created_at" DESC LIMIT 20;

-- name: feed_join__rw
-- source: plain SQL
-- params: SELECT u(2,floor(random()*2000)::int) FROM generate_series(1, 2000) g
SELECT c.* FROM follow f, LATERAL (SELECT * FROM comment WHERE author_id=f.followee_id ORDER BY created_at DESC LIMIT 20) c WHERE follower_id=$1 ORDER BY created_at DESC LIMIT 20;

-- name: status_in_page
-- about: The newest issues in any of three statuses
-- source: django
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT "issue"."id", "issue"."tenant_id", "issue"."project_id", "issue"."author_id", "issue"."status", "issue"."priority", "issue"."title", "issue"."created_at", "issue"."deleted_at" FROM "issue" WHERE ("issue"."deleted_at" IS NULL AND "issue"."status" IN ('open', 'review', 'done') AND "issue"."tenant_id" = $1) ORDER BY "issue"."created_at" DESC LIMIT 25;

-- name: status_in_page__rw
-- source: plain SQL
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT i.* FROM unnest('{open,review,done}'::issue_status[]) s, LATERAL (SELECT * FROM issue WHERE tenant_id=$1 AND status=s AND deleted_at IS NULL ORDER BY created_at DESC LIMIT 25) i ORDER BY created_at DESC LIMIT 25;

-- name: tenant_newest
-- about: A tenant's newest issues, whatever their status
-- source: django
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT "issue"."id", "issue"."tenant_id", "issue"."project_id", "issue"."author_id", "issue"."status", "issue"."priority", "issue"."title", "issue"."created_at", "issue"."deleted_at" FROM "issue" WHERE ("issue"."deleted_at" IS NULL AND "issue"."tenant_id" = $1) ORDER BY "issue"."created_at" DESC LIMIT 25;

-- name: tenant_newest__rw
-- source: plain SQL
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT i.* FROM unnest(enum_range(NULL::issue_status)) s, LATERAL (SELECT * FROM issue WHERE tenant_id=$1 AND status=s AND deleted_at IS NULL ORDER BY created_at DESC LIMIT 25) i ORDER BY created_at DESC LIMIT 25;

-- name: tenant_since
-- about: A tenant's issues of the last three days
-- source: django
-- params: SELECT u(1,floor(random()*100)::int), now()-interval '3 days' FROM generate_series(1, 2000) g
SELECT "issue"."id", "issue"."tenant_id", "issue"."project_id", "issue"."author_id", "issue"."status", "issue"."priority", "issue"."title", "issue"."created_at", "issue"."deleted_at" FROM "issue" WHERE ("issue"."created_at" >= $2 AND "issue"."tenant_id" = $1);

-- name: group_max
-- about: When each author last commented
-- source: django
SELECT "comment"."author_id" AS "author", MAX("comment"."created_at") AS "last" FROM "comment" GROUP BY 1;

-- name: group_max__rw
-- source: plain SQL
WITH RECURSIVE found AS ((SELECT author_id,created_at FROM comment ORDER BY author_id DESC,created_at DESC LIMIT 1) UNION ALL SELECT c.* FROM found, LATERAL (SELECT author_id,created_at FROM comment WHERE author_id<found.author_id ORDER BY author_id DESC,created_at DESC LIMIT 1) c) SELECT * FROM found;

-- name: group_max_in
-- about: When each of 50 authors last commented
-- source: django
-- params: SELECT u(2,(g+0)%2000),u(2,(g+37)%2000),u(2,(g+74)%2000),u(2,(g+111)%2000),u(2,(g+148)%2000),u(2,(g+185)%2000),u(2,(g+222)%2000),u(2,(g+259)%2000),u(2,(g+296)%2000),u(2,(g+333)%2000),u(2,(g+370)%2000),u(2,(g+407)%2000),u(2,(g+444)%2000),u(2,(g+481)%2000),u(2,(g+518)%2000),u(2,(g+555)%2000),u(2,(g+592)%2000),u(2,(g+629)%2000),u(2,(g+666)%2000),u(2,(g+703)%2000),u(2,(g+740)%2000),u(2,(g+777)%2000),u(2,(g+814)%2000),u(2,(g+851)%2000),u(2,(g+888)%2000),u(2,(g+925)%2000),u(2,(g+962)%2000),u(2,(g+999)%2000),u(2,(g+1036)%2000),u(2,(g+1073)%2000),u(2,(g+1110)%2000),u(2,(g+1147)%2000),u(2,(g+1184)%2000),u(2,(g+1221)%2000),u(2,(g+1258)%2000),u(2,(g+1295)%2000),u(2,(g+1332)%2000),u(2,(g+1369)%2000),u(2,(g+1406)%2000),u(2,(g+1443)%2000),u(2,(g+1480)%2000),u(2,(g+1517)%2000),u(2,(g+1554)%2000),u(2,(g+1591)%2000),u(2,(g+1628)%2000),u(2,(g+1665)%2000),u(2,(g+1702)%2000),u(2,(g+1739)%2000),u(2,(g+1776)%2000),u(2,(g+1813)%2000) FROM generate_series(1, 2000) g
SELECT "comment"."author_id" AS "author", MAX("comment"."created_at") AS "last" FROM "comment" WHERE "comment"."author_id" IN ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, $32, $33, $34, $35, $36, $37, $38, $39, $40, $41, $42, $43, $44, $45, $46, $47, $48, $49, $50) GROUP BY 1;

-- name: group_max_in__rw
-- source: plain SQL
-- params: SELECT u(2,(g+0)%2000),u(2,(g+37)%2000),u(2,(g+74)%2000),u(2,(g+111)%2000),u(2,(g+148)%2000),u(2,(g+185)%2000),u(2,(g+222)%2000),u(2,(g+259)%2000),u(2,(g+296)%2000),u(2,(g+333)%2000),u(2,(g+370)%2000),u(2,(g+407)%2000),u(2,(g+444)%2000),u(2,(g+481)%2000),u(2,(g+518)%2000),u(2,(g+555)%2000),u(2,(g+592)%2000),u(2,(g+629)%2000),u(2,(g+666)%2000),u(2,(g+703)%2000),u(2,(g+740)%2000),u(2,(g+777)%2000),u(2,(g+814)%2000),u(2,(g+851)%2000),u(2,(g+888)%2000),u(2,(g+925)%2000),u(2,(g+962)%2000),u(2,(g+999)%2000),u(2,(g+1036)%2000),u(2,(g+1073)%2000),u(2,(g+1110)%2000),u(2,(g+1147)%2000),u(2,(g+1184)%2000),u(2,(g+1221)%2000),u(2,(g+1258)%2000),u(2,(g+1295)%2000),u(2,(g+1332)%2000),u(2,(g+1369)%2000),u(2,(g+1406)%2000),u(2,(g+1443)%2000),u(2,(g+1480)%2000),u(2,(g+1517)%2000),u(2,(g+1554)%2000),u(2,(g+1591)%2000),u(2,(g+1628)%2000),u(2,(g+1665)%2000),u(2,(g+1702)%2000),u(2,(g+1739)%2000),u(2,(g+1776)%2000),u(2,(g+1813)%2000) FROM generate_series(1, 2000) g
SELECT a,(SELECT max(created_at) FROM comment WHERE author_id=a) FROM unnest(ARRAY[$1::uuid,$2::uuid,$3::uuid,$4::uuid,$5::uuid,$6::uuid,$7::uuid,$8::uuid,$9::uuid,$10::uuid,$11::uuid,$12::uuid,$13::uuid,$14::uuid,$15::uuid,$16::uuid,$17::uuid,$18::uuid,$19::uuid,$20::uuid,$21::uuid,$22::uuid,$23::uuid,$24::uuid,$25::uuid,$26::uuid,$27::uuid,$28::uuid,$29::uuid,$30::uuid,$31::uuid,$32::uuid,$33::uuid,$34::uuid,$35::uuid,$36::uuid,$37::uuid,$38::uuid,$39::uuid,$40::uuid,$41::uuid,$42::uuid,$43::uuid,$44::uuid,$45::uuid,$46::uuid,$47::uuid,$48::uuid,$49::uuid,$50::uuid]) a;

-- name: distinct_on
-- about: The latest comment of each author
-- source: django
SELECT DISTINCT ON ("comment"."author_id") "comment"."id", "comment"."issue_id", "comment"."author_id", "comment"."created_at", "comment"."body" FROM "comment" ORDER BY "comment"."author_id" ASC, "comment"."created_at" DESC;

-- name: distinct_on_in
-- about: The latest comment of each of 50 authors
-- source: django
-- params: SELECT u(2,(g+0)%2000),u(2,(g+37)%2000),u(2,(g+74)%2000),u(2,(g+111)%2000),u(2,(g+148)%2000),u(2,(g+185)%2000),u(2,(g+222)%2000),u(2,(g+259)%2000),u(2,(g+296)%2000),u(2,(g+333)%2000),u(2,(g+370)%2000),u(2,(g+407)%2000),u(2,(g+444)%2000),u(2,(g+481)%2000),u(2,(g+518)%2000),u(2,(g+555)%2000),u(2,(g+592)%2000),u(2,(g+629)%2000),u(2,(g+666)%2000),u(2,(g+703)%2000),u(2,(g+740)%2000),u(2,(g+777)%2000),u(2,(g+814)%2000),u(2,(g+851)%2000),u(2,(g+888)%2000),u(2,(g+925)%2000),u(2,(g+962)%2000),u(2,(g+999)%2000),u(2,(g+1036)%2000),u(2,(g+1073)%2000),u(2,(g+1110)%2000),u(2,(g+1147)%2000),u(2,(g+1184)%2000),u(2,(g+1221)%2000),u(2,(g+1258)%2000),u(2,(g+1295)%2000),u(2,(g+1332)%2000),u(2,(g+1369)%2000),u(2,(g+1406)%2000),u(2,(g+1443)%2000),u(2,(g+1480)%2000),u(2,(g+1517)%2000),u(2,(g+1554)%2000),u(2,(g+1591)%2000),u(2,(g+1628)%2000),u(2,(g+1665)%2000),u(2,(g+1702)%2000),u(2,(g+1739)%2000),u(2,(g+1776)%2000),u(2,(g+1813)%2000) FROM generate_series(1, 2000) g
SELECT DISTINCT ON ("comment"."author_id") "comment"."id", "comment"."issue_id", "comment"."author_id", "comment"."created_at", "comment"."body" FROM "comment" WHERE "comment"."author_id" IN ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, $32, $33, $34, $35, $36, $37, $38, $39, $40, $41, $42, $43, $44, $45, $46, $47, $48, $49, $50) ORDER BY "comment"."author_id" ASC, "comment"."created_at" DESC;

-- name: distinct_on_join
-- about: The latest comment of each of a tenant's users
-- source: django
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT DISTINCT ON ("comment"."author_id") "comment"."id", "comment"."issue_id", "comment"."author_id", "comment"."created_at", "comment"."body", "app_user"."id", "app_user"."tenant_id", "app_user"."email", "app_user"."username", "app_user"."is_active", "app_user"."date_joined" FROM "comment" INNER JOIN "app_user" ON ("comment"."author_id" = "app_user"."id") WHERE "app_user"."tenant_id" = $1 ORDER BY "comment"."author_id" ASC, "comment"."created_at" DESC;

-- name: distinct_on_join__rw
-- source: plain SQL
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT c.*,a.* FROM app_user a, LATERAL (SELECT * FROM comment WHERE author_id=a.id ORDER BY created_at DESC LIMIT 1) c WHERE a.tenant_id=$1 ORDER BY a.id;

-- name: window_top3
-- about: The three latest comments of each of 50 authors
-- source: django
-- params: SELECT u(2,(g+0)%2000),u(2,(g+37)%2000),u(2,(g+74)%2000),u(2,(g+111)%2000),u(2,(g+148)%2000),u(2,(g+185)%2000),u(2,(g+222)%2000),u(2,(g+259)%2000),u(2,(g+296)%2000),u(2,(g+333)%2000),u(2,(g+370)%2000),u(2,(g+407)%2000),u(2,(g+444)%2000),u(2,(g+481)%2000),u(2,(g+518)%2000),u(2,(g+555)%2000),u(2,(g+592)%2000),u(2,(g+629)%2000),u(2,(g+666)%2000),u(2,(g+703)%2000),u(2,(g+740)%2000),u(2,(g+777)%2000),u(2,(g+814)%2000),u(2,(g+851)%2000),u(2,(g+888)%2000),u(2,(g+925)%2000),u(2,(g+962)%2000),u(2,(g+999)%2000),u(2,(g+1036)%2000),u(2,(g+1073)%2000),u(2,(g+1110)%2000),u(2,(g+1147)%2000),u(2,(g+1184)%2000),u(2,(g+1221)%2000),u(2,(g+1258)%2000),u(2,(g+1295)%2000),u(2,(g+1332)%2000),u(2,(g+1369)%2000),u(2,(g+1406)%2000),u(2,(g+1443)%2000),u(2,(g+1480)%2000),u(2,(g+1517)%2000),u(2,(g+1554)%2000),u(2,(g+1591)%2000),u(2,(g+1628)%2000),u(2,(g+1665)%2000),u(2,(g+1702)%2000),u(2,(g+1739)%2000),u(2,(g+1776)%2000),u(2,(g+1813)%2000) FROM generate_series(1, 2000) g
SELECT * FROM ( SELECT "comment"."id" AS "col1", "comment"."issue_id" AS "col2", "comment"."author_id" AS "col3", "comment"."created_at" AS "col4", "comment"."body" AS "col5", ROW_NUMBER() OVER (PARTITION BY "comment"."author_id" ORDER BY "comment"."created_at" DESC) AS "rn" FROM "comment" WHERE "comment"."author_id" IN ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, $32, $33, $34, $35, $36, $37, $38, $39, $40, $41, $42, $43, $44, $45, $46, $47, $48, $49, $50) ) "qualify" WHERE "rn" <= 3;

-- name: window_top3__rw
-- source: plain SQL
-- params: SELECT u(2,(g+0)%2000),u(2,(g+37)%2000),u(2,(g+74)%2000),u(2,(g+111)%2000),u(2,(g+148)%2000),u(2,(g+185)%2000),u(2,(g+222)%2000),u(2,(g+259)%2000),u(2,(g+296)%2000),u(2,(g+333)%2000),u(2,(g+370)%2000),u(2,(g+407)%2000),u(2,(g+444)%2000),u(2,(g+481)%2000),u(2,(g+518)%2000),u(2,(g+555)%2000),u(2,(g+592)%2000),u(2,(g+629)%2000),u(2,(g+666)%2000),u(2,(g+703)%2000),u(2,(g+740)%2000),u(2,(g+777)%2000),u(2,(g+814)%2000),u(2,(g+851)%2000),u(2,(g+888)%2000),u(2,(g+925)%2000),u(2,(g+962)%2000),u(2,(g+999)%2000),u(2,(g+1036)%2000),u(2,(g+1073)%2000),u(2,(g+1110)%2000),u(2,(g+1147)%2000),u(2,(g+1184)%2000),u(2,(g+1221)%2000),u(2,(g+1258)%2000),u(2,(g+1295)%2000),u(2,(g+1332)%2000),u(2,(g+1369)%2000),u(2,(g+1406)%2000),u(2,(g+1443)%2000),u(2,(g+1480)%2000),u(2,(g+1517)%2000),u(2,(g+1554)%2000),u(2,(g+1591)%2000),u(2,(g+1628)%2000),u(2,(g+1665)%2000),u(2,(g+1702)%2000),u(2,(g+1739)%2000),u(2,(g+1776)%2000),u(2,(g+1813)%2000) FROM generate_series(1, 2000) g
SELECT c.* FROM unnest(ARRAY[$1::uuid,$2::uuid,$3::uuid,$4::uuid,$5::uuid,$6::uuid,$7::uuid,$8::uuid,$9::uuid,$10::uuid,$11::uuid,$12::uuid,$13::uuid,$14::uuid,$15::uuid,$16::uuid,$17::uuid,$18::uuid,$19::uuid,$20::uuid,$21::uuid,$22::uuid,$23::uuid,$24::uuid,$25::uuid,$26::uuid,$27::uuid,$28::uuid,$29::uuid,$30::uuid,$31::uuid,$32::uuid,$33::uuid,$34::uuid,$35::uuid,$36::uuid,$37::uuid,$38::uuid,$39::uuid,$40::uuid,$41::uuid,$42::uuid,$43::uuid,$44::uuid,$45::uuid,$46::uuid,$47::uuid,$48::uuid,$49::uuid,$50::uuid]) a, LATERAL (SELECT *,row_number() OVER (ORDER BY created_at DESC ROWS UNBOUNDED PRECEDING) rn FROM comment WHERE author_id=a ORDER BY created_at DESC LIMIT 3) c;

-- name: subquery_latest
-- about: A tenant's projects, each with its newest issue
-- source: django
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT "project"."id", "project"."tenant_id", "project"."name", (SELECT U0."title" AS "title" FROM "issue" U0 WHERE (U0."deleted_at" IS NULL AND U0."project_id" = ("project"."id")) ORDER BY U0."created_at" DESC LIMIT 1) AS "last" FROM "project" WHERE "project"."tenant_id" = $1;

-- name: count_live
-- about: The number of a tenant's issues, for a paginator
-- source: django
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT COUNT(*) AS "__count" FROM "issue" WHERE ("issue"."deleted_at" IS NULL AND "issue"."tenant_id" = $1);

-- name: count_by_status
-- about: The number of a tenant's issues in each status
-- source: django
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT "issue"."status" AS "status", COUNT(*) AS "n" FROM "issue" WHERE "issue"."tenant_id" = $1 GROUP BY 1;

-- name: count_all
-- about: The number of all issues
-- source: django
SELECT COUNT(*) AS "__count" FROM "issue";

-- name: exists
-- about: Whether a project has an open issue
-- source: django
-- params: SELECT u(3,floor(random()*2000)::int) FROM generate_series(1, 2000) g
SELECT 1 AS "a" FROM "issue" WHERE ("issue"."deleted_at" IS NULL AND "issue"."project_id" = $1 AND "issue"."status" = 'open') LIMIT 1;

-- name: exists_subquery
-- about: A tenant's users who have ever commented
-- source: django
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT "app_user"."id", "app_user"."tenant_id", "app_user"."email", "app_user"."username", "app_user"."is_active", "app_user"."date_joined" FROM "app_user" WHERE (EXISTS(SELECT 1 AS "a" FROM "comment" U0 WHERE U0."author_id" = ("app_user"."id") LIMIT 1) AND "app_user"."tenant_id" = $1);

-- name: distinct_dropdown
-- about: A filter's choices: the statuses that a tenant uses
-- source: django
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT DISTINCT "issue"."status" AS "status" FROM "issue" WHERE "issue"."tenant_id" = $1;

-- name: distinct_join
-- about: A tenant's projects that have issues
-- source: django
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT DISTINCT "project"."id", "project"."tenant_id", "project"."name" FROM "project" INNER JOIN "issue" ON ("project"."id" = "issue"."project_id") WHERE ("issue"."deleted_at" IS NULL AND "issue"."id" IS NOT NULL AND "project"."tenant_id" = $1);

-- name: distinct_join__rw
-- source: plain SQL
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT * FROM project p WHERE tenant_id=$1 AND EXISTS (SELECT FROM issue WHERE project_id=p.id AND deleted_at IS NULL);

-- name: annotate_count
-- about: A page of issues, each with its number of comments
-- source: django
-- params: SELECT u(3,floor(random()*2000)::int) FROM generate_series(1, 2000) g
SELECT "issue"."id", "issue"."tenant_id", "issue"."project_id", "issue"."author_id", "issue"."status", "issue"."priority", "issue"."title", "issue"."created_at", "issue"."deleted_at", COUNT("comment"."id") AS "n" FROM "issue" LEFT OUTER JOIN "comment" ON ("issue"."id" = "comment"."issue_id") WHERE ("issue"."deleted_at" IS NULL AND "issue"."project_id" = $1) GROUP BY "issue"."id", "issue"."tenant_id", "issue"."project_id", "issue"."author_id", "issue"."status", "issue"."priority", "issue"."title", "issue"."created_at", "issue"."deleted_at" ORDER BY "issue"."created_at" DESC LIMIT 25;

-- name: report_join
-- about: A report: a tenant's comments by their issue's status
-- source: django
-- params: SELECT u(1,floor(random()*100)::int) FROM generate_series(1, 2000) g
SELECT "issue"."status" AS "issue__status", COUNT("comment"."id") AS "n" FROM "comment" INNER JOIN "issue" ON ("comment"."issue_id" = "issue"."id") WHERE "issue"."tenant_id" = $1 GROUP BY 1;

-- name: job_claim
-- about: A worker claims the next job of one queue
-- source: django
-- params: SELECT 'mail' FROM generate_series(1, 2000) g
-- write
SELECT "job"."id", "job"."queue", "job"."state", "job"."priority", "job"."run_at", "job"."args" FROM "job" WHERE ("job"."queue" = $1 AND "job"."state" = 'ready') ORDER BY "job"."priority" ASC, "job"."run_at" ASC LIMIT 1 FOR UPDATE SKIP LOCKED;

-- name: job_claim_queues
-- about: A worker claims the next job of two queues
-- source: django
-- write
SELECT "job"."id", "job"."queue", "job"."state", "job"."priority", "job"."run_at", "job"."args" FROM "job" WHERE ("job"."queue" IN ('mail', 'default') AND "job"."state" = 'ready') ORDER BY "job"."priority" ASC, "job"."run_at" ASC LIMIT 1 FOR UPDATE SKIP LOCKED;

-- name: job_claim_queues__rw
-- source: plain SQL
-- write
SELECT j.* FROM unnest('{mail,default}'::text[]) q, LATERAL (SELECT * FROM job WHERE state='ready' AND queue=q ORDER BY priority,run_at LIMIT 1 FOR UPDATE SKIP LOCKED) j ORDER BY priority,run_at LIMIT 1;

-- name: update_by_pk
-- about: Editing one issue
-- source: django
-- params: SELECT u(4,floor(random()*600000)::int) FROM generate_series(1, 2000) g
-- write
UPDATE "issue" SET "priority" = 1, "title" = 'x' WHERE "issue"."id" = $1;

-- name: upsert
-- about: Adding one to a usage counter, by an upsert
-- source: plain SQL
-- params: SELECT u(2,floor(random()*20000)::int) FROM generate_series(1, 2000) g
-- write
INSERT INTO usage_counter VALUES ($1,'metric1',1) ON CONFLICT (user_id,metric) DO UPDATE SET n=usage_counter.n+1;

-- name: insert_fk
-- about: Adding a comment, with two foreign keys
-- source: plain SQL
-- params: SELECT u(4,floor(random()*600000)::int), u(2,floor(random()*2000)::int) FROM generate_series(1, 2000) g
-- write
INSERT INTO comment (issue_id,author_id,created_at,body) VALUES ($1,$2,now(),'x') RETURNING id;

-- name: bulk_insert_2000
-- about: Importing 2,000 comments, with two foreign keys
-- source: plain SQL
-- write
INSERT INTO comment (issue_id,author_id,created_at,body) SELECT u(4,floor(random()*600000)::int),u(2,g),now(),'x' FROM generate_series(0,1999) g;

-- name: ev_point
-- about: One event by its id and time
-- source: plain SQL
-- params: SELECT (g::bigint*7919)%980000, ev_time((g::bigint*7919)%980000) FROM generate_series(1, 2000) g
SELECT * FROM event WHERE id=$1 AND created_at=$2;

-- name: ev_device_day
-- about: A device's events of one day
-- source: plain SQL
-- params: SELECT floor(random()*200)::int, ev_time((g::bigint*7919)%980000), ev_time((g::bigint*7919)%980000+2500) FROM generate_series(1, 2000) g
SELECT * FROM event WHERE device_id=$1 AND created_at>=$2 AND created_at<$3 ORDER BY created_at;

-- name: ev_now_window
-- about: The number of a device's events in the last three days
-- source: plain SQL
-- params: SELECT floor(random()*200)::int FROM generate_series(1, 2000) g
SELECT count(*) FROM event WHERE device_id=$1 AND created_at>now()-interval '3 days';

-- name: ev_cursor
-- about: The next page of a device's events, by a cursor
-- source: plain SQL
-- params: SELECT floor(random()*200)::int, ev_time((g::bigint*7919)%980000) FROM generate_series(1, 2000) g
SELECT * FROM event WHERE device_id=$1 AND created_at<$2 ORDER BY created_at DESC LIMIT 20;

-- name: ev_latest
-- about: A device's latest events, from 400 daily partitions
-- source: plain SQL
-- params: SELECT floor(random()*200)::int FROM generate_series(1, 2000) g
SELECT * FROM event WHERE device_id=$1 ORDER BY created_at DESC LIMIT 20;

-- name: ev_latest__rw
-- source: plain SQL
-- params: SELECT floor(random()*200)::int FROM generate_series(1, 2000) g
SELECT * FROM event WHERE device_id=$1 AND created_at<(SELECT 'infinity'::timestamptz) ORDER BY created_at DESC LIMIT 20;

-- name: ev_max_time
-- about: The time of the latest event
-- source: plain SQL
SELECT max(created_at) FROM event;

-- name: ev_max_time__rw
-- source: plain SQL
SELECT created_at FROM event WHERE created_at<(SELECT 'infinity'::timestamptz) ORDER BY created_at DESC LIMIT 1;

-- name: ev_by_id_only
-- about: One event by its id alone, in any partition
-- source: plain SQL
-- params: SELECT (g::bigint*7919)%980000 FROM generate_series(1, 2000) g
SELECT * FROM event WHERE id=$1;

-- name: ev_join_notes
-- about: Twenty notes, each with its event
-- source: plain SQL
-- params: SELECT g*9, g*9+19 FROM generate_series(1, 2000) g
SELECT e.*,n.note FROM event_note n JOIN event e ON e.id=n.event_id AND e.created_at=n.event_at WHERE n.id BETWEEN $1 AND $2;

-- name: ev_month_report
-- about: A report: the last 30 days' events by kind
-- source: plain SQL
SELECT kind,count(*),avg(value) FROM event WHERE created_at>=now()-interval '30 days' GROUP BY kind;

-- name: ev_quarter_range
-- about: A report: a given quarter's events by kind
-- source: plain SQL
-- params: SELECT ev_time(g*300), ev_time(g*300+225000) FROM generate_series(1, 2000) g
SELECT kind,count(*),avg(value) FROM event WHERE created_at>=$1 AND created_at<$2 GROUP BY kind;

-- name: ev_latest_per_device
-- about: The latest event of each device
-- source: plain SQL
SELECT DISTINCT ON (device_id) * FROM event ORDER BY device_id, created_at DESC;

-- name: ev_latest_per_device_week
-- about: The latest event of each device in the last week
-- source: plain SQL
SELECT DISTINCT ON (device_id) * FROM event WHERE created_at>now()-interval '7 days' ORDER BY device_id, created_at DESC;

-- name: ev_update
-- about: Marking an event as seen, by its id and time
-- source: plain SQL
-- params: SELECT (g::bigint*7919)%980000, ev_time((g::bigint*7919)%980000) FROM generate_series(1, 2000) g
-- write
UPDATE event SET seen=true WHERE id=$1 AND created_at=$2;

-- name: ev_update_now
-- about: Marking an event of the last three days as seen
-- source: plain SQL
-- params: SELECT 982000-g FROM generate_series(1, 2000) g
-- write
UPDATE event SET seen=true WHERE id=$1 AND created_at>now()-interval '3 days';

-- name: ev_for_update_now
-- about: Locking an event of the last three days
-- source: plain SQL
-- params: SELECT 982000-g FROM generate_series(1, 2000) g
-- write
SELECT * FROM event WHERE id=$1 AND created_at>now()-interval '3 days' FOR UPDATE;

-- name: ev_delete
-- about: Deleting an event by its id and time
-- source: plain SQL
-- params: SELECT g*49*9+1, ev_time(g*49*9+1) FROM generate_series(1, 2000) g
-- write
DELETE FROM event WHERE id=$1 AND created_at=$2;

-- name: ev_insert
-- about: Recording an event
-- source: plain SQL
-- params: SELECT 5000000+g FROM generate_series(1, 2000) g
-- write
INSERT INTO event VALUES ($1,now(),1,1,'view',0);

-- name: ev_fk_insert
-- about: Adding a note, with a foreign key to its event
-- source: plain SQL
-- params: SELECT (g::bigint*7919)%980000, ev_time((g::bigint*7919)%980000) FROM generate_series(1, 2000) g
-- write
INSERT INTO event_note (event_id,event_at,note) VALUES ($1,$2,'x');
